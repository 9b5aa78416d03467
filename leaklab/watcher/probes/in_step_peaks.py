"""Catches memory that rises fast within one step, with the line that is running and the shapes of its input."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from leaklab.model.units import MB
from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, user_code
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.steps.hooks import input_shapes

_LOOK_FROM, _RECORD_FROM = 16 * MB, 64 * MB
_ALWAYS_RECORDED = 12


@dataclass
class _Surge:
    start: float
    base: int
    top: int
    id: int = 0
    written_rise: int = 0
    rises: Counter[Site | None] = field(default_factory=Counter)
    context: dict[Site | None, Record] = field(default_factory=dict)


class Surges:
    def __init__(self, recorder: Recorder, clocks: Clocks) -> None:
        self._recorder, self._clocks = recorder, clocks
        self.seen = 0
        self._surge: _Surge | None = None
        self._base = self._previous = 0
        self._ticks = -1
        self._largest = 0

    def start_over(self) -> None:
        """What has been taken so far, by importing TensorFlow or while suspended, is no part of any spike."""
        self._surge, self._base, self._previous = None, 0, 0

    def poll(self, anon: int) -> None:
        leader = self._clocks.leader
        ticks = leader.count + leader.id if leader else 0
        previous, self._previous = self._previous or anon, anon
        surge = self._surge
        if ticks != self._ticks or (surge and anon < surge.base + (surge.top - surge.base) / 4):
            was_open = surge is not None
            self.close()
            self._ticks, self._base, surge = ticks, anon if was_open else previous, None
        self._base = min(self._base or anon, anon)
        if surge is None and anon - self._base > _LOOK_FROM:
            surge = self._surge = _Surge(self._recorder.now(), self._base, self._base)
        if surge is not None and anon > surge.top:
            self._rose(surge, anon)

    def close(self) -> None:
        surge, self._surge = self._surge, None
        if surge is not None and surge.id:
            self._write(surge, is_open=False)

    def _rose(self, surge: _Surge, anon: int) -> None:
        thread = self._clocks.stepping_thread
        top = frames.stack_of(thread)
        if user_code.is_importing(top):
            self._surge, self._base = None, anon
            self._recorder.write("importing")
            return
        stack = user_code.user_stack(top)
        site = stack[0] if stack else None
        surge.rises[site] += anon - surge.top
        surge.top = anon
        if site not in surge.context:
            clock = self._clocks.calling(thread)
            shapes = self._recorder.guard("input shapes", input_shapes, clock, clock and clock.call, top)
            surge.context[site] = {"stack": stack, "clock": clock and clock.id, "shapes": shapes or {}}
        rise = surge.top - surge.base
        if rise < max(_RECORD_FROM, 1.1 * surge.written_rise):
            return
        if not surge.id and (self.seen < _ALWAYS_RECORDED or rise > 1.2 * self._largest):
            surge.id = self._recorder.new_id()
            self.seen += 1
        if surge.id:  # At once: the job may not live to see the top.
            self._write(surge, is_open=True)

    def _write(self, surge: _Surge, is_open: bool) -> None:
        surge.written_rise = surge.top - surge.base
        self._largest = max(self._largest, surge.written_rise)
        site = surge.rises.most_common(1)[0][0]
        context = surge.context[site]
        self._recorder.write(
            "surge",
            id=surge.id,
            start=round(surge.start, 4),
            base=surge.base,
            top=surge.top,
            site=self._recorder.site(site),
            stack=[self._recorder.site(outer) for outer in context["stack"]],
            clock=context["clock"],
            shapes=context["shapes"],
            open=is_open,
        )
