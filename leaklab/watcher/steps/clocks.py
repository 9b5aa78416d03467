"""Counts everything that recurs, and picks the clock at whose tick samples are taken."""

from __future__ import annotations

import threading
from collections.abc import Callable
from time import perf_counter
from types import CodeType
from typing import Any

from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.tensorflow.shapes import Shapes

# The higher the rank, the more surely a tick is a step.
MARKED, KERAS_TRAINING, TRAINING, KERAS, CALL, ELEMENT, LOOP, NEVER = 7, 6, 5, 4, 3, 2, 1, 0

Call = tuple[tuple[Any, ...], dict[str, Any]]  # Arguments, the object called first, and keywords.

_MOST_CLOCKS = 200
_SHAPES_KEPT = 12


class Clock:
    __slots__ = (
        *("call", "code", "instruction", "count", "due_count", "last", "due_time"),
        *("first", "id", "rank", "record", "seen", "thread"),
    )

    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record
        self.id: int = record["id"]
        self.rank: float = record["rank"]
        self.thread = threading.get_ident()
        self.count = self.due_count = 0
        self.first = perf_counter()
        self.last = self.due_time = 0.0
        self.call: Call | None = None  # Only while the call is running.
        self.code: CodeType | None = None  # With `instruction`, the caller, where that alone tells this clock.
        self.instruction = 0
        self.seen = 0  # Inputs whose shapes were looked at.

    def tick(self, steps: int = 1) -> bool:
        """True if it is due for `Clocks.attend`."""
        self.count += steps
        self.last = now = perf_counter()
        return self.count >= self.due_count or now >= self.due_time


class Clocks:
    def __init__(self, recorder: Recorder, on_step: Callable[[Clock], None]) -> None:
        self._recorder = recorder
        self._on_step = on_step
        self.by_key: dict[Any, Clock] = {}
        self.leader: Clock | None = None

    def add(self, key: Any, kind: str, name: str, site: Site | None, rank: float, **details: Any) -> Clock | None:
        if len(self.by_key) >= _MOST_CLOCKS:
            idle = min(self.by_key, key=lambda other: (self.by_key[other].count, self.by_key[other].last))
            if self.by_key[idle].count > 2:
                return None
            self.by_key.pop(idle).code = None
        if threading.get_ident() != threading.main_thread().ident and kind not in ("marked", "loop"):
            rank -= 0.5  # A feeder's calls look much like the steps that it feeds.
        record = {"id": self._recorder.new_id(), "kind": kind, "name": name, "site": self._recorder.site(site)}
        clock = self.by_key[key] = Clock({**record, "phase": None, "rank": rank, **details})
        self._recorder.write("clock", **clock.record)
        return clock

    def amend(self, clock: Clock, **details: Any) -> None:
        if any(clock.record.get(name) != value for name, value in details.items()):
            clock.record.update(details)
            clock.rank = clock.record["rank"]
            self._recorder.write("clock", **clock.record)

    def saw_shapes(self, clock: Clock, shapes: Shapes) -> None:
        clock.seen += 1
        known = clock.record.get("shapes", [])
        if shapes and len(known) < _SHAPES_KEPT and shapes not in known:
            self.amend(clock, shapes=[*known, shapes])

    def attend(self, clock: Clock) -> None:
        clock.due_count = clock.count + clock.count // 40 + 1
        clock.due_time = clock.last + min(max(self._recorder.now() / 100, 0.05), 0.45)
        if self._takes_the_lead(clock):
            self.leader = clock
            self._on_step(clock)

    def _takes_the_lead(self, clock: Clock) -> bool:
        leader = self.leader
        if clock.rank <= NEVER:
            return False
        if leader is None or clock is leader or clock.rank > leader.rank:
            return True
        if clock.rank == leader.rank and clock.count > 1.5 * leader.count + 2:
            return True
        # One that has fallen silent gives way, and takes the lead back with its next tick.
        silence = clock.last - leader.last
        if clock.count >= 3 and (silence > 0.5 or (leader.count < 3 and clock.count > 8 * leader.count)):
            leader.due_count = 0
            return True
        return False

    def counts(self, most: int = 16) -> dict[int, int]:
        recent = sorted(list(self.by_key.values()), key=lambda clock: -clock.last)[:most]  # noqa: C414
        return {clock.id: clock.count for clock in recent if clock.count}

    def calling(self, thread: int) -> Clock | None:
        return next((c for c in list(self.by_key.values()) if c.call is not None and c.thread == thread), None)

    def last_tick(self) -> float:
        """Of the threads that step: one that merely logs or feeds does not show that the job is alive."""
        threads = {threading.main_thread().ident, self.leader and self.leader.thread}
        return max((clock.last for clock in list(self.by_key.values()) if clock.thread in threads), default=0.0)

    def last_hooked_step(self) -> float:
        """A hot loop's steps are left out, since the watcher itself counts those."""
        leader = self.leader
        return leader.last if leader and leader.rank > LOOP else 0.0

    @property
    def stepping_thread(self) -> int:
        return self.leader.thread if self.leader else threading.main_thread().ident or 0
