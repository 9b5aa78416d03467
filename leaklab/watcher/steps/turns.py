"""Counts the turns of one plain loop, from its counter or by timing it."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.model.site import Site
from leaklab.watcher.steps.clocks import LiveClock
from leaklab.watcher.steps.loop_counters import LoopCounter

_ADVANCES_FOR_A_CLOCK = 2  # A loop must be seen to move on so often.
_ADVANCES_PER_RESTART = 4  # One that starts over more often is too fast to count from outside.
TURNS_THAT_SUFFICE = 8  # With a counted loop of so many turns, no other on that stack is timed.

_TURNS_TIMED = 3  # A timing lasts for so many turns at least.
_TIMING_SECONDS = 0.25  # And for so long.
_LONGEST_TIMING_SECONDS = 5.0  # It ends then, however few turns it has seen.


@dataclass
class Loop:
    """A loop, and what has been seen of it."""

    site: Site
    body_line: int  # The first line of each turn.
    counter: LoopCounter | None
    count: float = 0  # The turns of all its runs.
    turn: int | None = None  # The one that it was in at the last look, by its counter.
    highest_turn: int = 0
    advances: int = 0  # How often it was seen to have moved on.
    restarts: int = 0  # How often it was seen to have started over.
    polls: int = 0
    first_seen: float = 0.0
    last_seen: float = 0.0
    pace: float = 0.0  # Turns a second, when last timed.
    clock: LiveClock | None = None

    def saw_turn(self, turn: int) -> None:
        """Count the turns since the last look. A run that has ended is taken for as long as the longest."""
        if self.turn is None:
            self.count = max(turn, 0)
        elif turn > self.turn:
            self.count += turn - self.turn
            self.advances += 1
        elif turn < self.turn:
            self.count += max(self.highest_turn - self.turn + turn, 0)
            self.restarts += 1
        self.turn = turn
        self.highest_turn = max(self.highest_turn, turn)

    @property
    def may_be_the_step(self) -> bool:
        return self.advances >= max(_ADVANCES_FOR_A_CLOCK, _ADVANCES_PER_RESTART * self.restarts)

    @property
    def is_well_counted(self) -> bool:
        return self.clock is not None and self.counter is not None and self.count >= TURNS_THAT_SUFFICE


class Timing:
    """One stretch in which settrace counts each turn of a loop, and so learns its pace."""

    def __init__(self, loop: Loop, now: float) -> None:
        self.loop = loop
        self.began = now
        self._first_turn_at = 0.0
        self._whole_turns = 0

    def saw_a_turn_begin(self, now: float) -> None:
        loop = self.loop
        loop.count += 1
        loop.advances += 1
        if not self._first_turn_at:
            self._first_turn_at = now
            return
        self._whole_turns += 1
        loop.pace = self._whole_turns / (now - self._first_turn_at)
        is_the_first_timing = loop.advances == self._whole_turns + 1
        if is_the_first_timing and self._whole_turns == _TURNS_TIMED:
            loop.count += loop.pace * (self.began - loop.first_seen)  # The turns made before it.

    def is_over(self, now: float) -> bool:
        if self._whole_turns >= _TURNS_TIMED:
            return now - self.began > _TIMING_SECONDS
        return now - self.began > _LONGEST_TIMING_SECONDS
