"""How many steps a job means to make: as the user says, or as its loops tell."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

from leaklab.analysis import source_loops, thresholds
from leaklab.analysis.series.timeline import Timeline
from leaklab.recording import records
from leaklab.recording.contents import Recording


@dataclass(frozen=True)
class Plan:
    """The length of a job."""

    steps: int
    basis: Literal["given", "counted", "estimated"]  # The last is from the steps that the turns so far have taken.
    may_end_early: bool = False


def plan_of(recording: Recording, timeline: Timeline, total_steps: int | None = None) -> Plan | None:
    """Return the length of the job, unless that is unknown or the job has gone beyond it."""
    if not timeline.clocks:
        return None
    if total_steps and total_steps >= timeline.steps:
        return Plan(total_steps, "given")
    clock = _ticking_last(timeline)
    looks = [look for look in recording.progress if look.clock == clock.id]
    if looks:
        plan = _by_progress(looks)
    else:
        plan = _by_length_alone(source_loops.around(clock, recording))
    count = timeline.counts.get(clock.id, 0)
    if plan is None or plan.steps < count:  # The loop's function may have been called again.
        return None
    return replace(plan, steps=plan.steps + timeline.steps - count)


def _ticking_last(timeline: Timeline) -> records.Clock:
    """Return the last of the clocks that count as steps. They ran one after the other, as two fits do."""

    def ended(clock: records.Clock) -> float:
        last_count = timeline.counts.get(clock.id)
        return next((point.t for point in timeline.points if point.sample.clocks.get(clock.id) == last_count), 0.0)

    return max(timeline.clocks, key=ended)


def _by_length_alone(loops: list[records.Loop]) -> Plan | None:
    turns = _turns(loops)
    if not loops or turns is None:
        return None
    return Plan(turns, "counted", any(loop.may_end_early for loop in loops))


def _by_progress(looks: list[records.Progress]) -> Plan | None:
    """Multiply the turns of the outer loops, whose counters were read, by the steps in each.

    The source tells those steps where the run bears it out. It does not where a step comes in every fourth turn, or an
    episode ends when it likes, and then the steps so far tell them.
    """
    last = looks[-1]
    depth = _counted_depth(last.loops)
    if not depth:
        return _by_length_alone(last.loops)
    turns = _turns(last.loops[:depth])
    alike = [look for look in looks if _counted_depth(look.loops) >= depth and _turns(look.loops[:depth]) == turns]
    if turns is None or len(alike) < 2 or _has_started_over(alike):
        return None
    first = alike[0]
    done_at_first = _done(first.loops[:depth])
    done = _done(last.loops[:depth])
    ticks = last.count - first.count
    moved = done - done_at_first

    in_a_turn = _turns(last.loops[depth:])
    if in_a_turn and _agrees(ticks, moved, in_a_turn):
        steps = first.count - 1 + (turns - done_at_first) * in_a_turn
        # A plain loop is found when it is well under way, and its count and its counter are read a moment apart.
        if abs(steps - turns * in_a_turn) <= max(in_a_turn - 1, 1, thresholds.PLAN_SLACK * last.count):
            steps = turns * in_a_turn
        return Plan(steps, "counted", any(loop.may_end_early for loop in last.loops))
    if moved < thresholds.FEWEST_TURNS_FOR_AN_ESTIMATE:
        return None
    left = max(turns - done - 0.5, 0)  # The present turn is taken for half done.
    passed = float(moved)
    if ticks > moved and first.count == 1:  # The first look came as a long turn began.
        passed += 0.5
    steps = last.count + round(left * ticks / passed)
    return Plan(steps, "estimated", any(loop.may_end_early for loop in last.loops[:depth]))


def _counted_depth(loops: list[records.Loop]) -> int:
    """Return how many loops, from the outermost inward, tell how far they all have come."""
    for depth, loop in enumerate(loops):
        if not loop.turns or loop.done is None or (depth and loop.may_end_early):
            return depth
    return len(loops)


def _turns(loops: list[records.Loop]) -> int | None:
    """Return the turns of the innermost of these loops, in all of its runs."""
    return math.prod(loop.turns or 0 for loop in loops) or None


def _done(loops: list[records.Loop]) -> int:
    """Return how many of those lie behind."""
    done = 0
    for loop in loops:
        done = done * (loop.turns or 0) + (loop.done or 0)
    return done


def _has_started_over(looks: list[records.Progress]) -> bool:
    """Whether the outermost loop was run again, so that something unseen decides how often it is."""
    positions = [look.loops[0].done or 0 for look in looks]
    return positions != sorted(positions)


def _agrees(ticks: int, moved: int, in_a_turn: int) -> bool:
    """Whether so many ticks fit so many turns. A look falls anywhere in a turn."""
    return abs(ticks - moved * in_a_turn) <= in_a_turn + thresholds.PLAN_SLACK * ticks
