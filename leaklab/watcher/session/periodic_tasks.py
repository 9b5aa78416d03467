"""What the watcher's thread does between and inside the steps, and how often."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

from leaklab.recording.writer import Writer
from leaklab.watcher.cpython.hidden_thread import Background
from leaklab.watcher.probes.child_processes import Children
from leaklab.watcher.probes.in_step_peaks import Surges
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.session.background_thread import Duty
from leaklab.watcher.session.escalation import Investigation
from leaklab.watcher.session.sampler import Sampler
from leaklab.watcher.session.stepless_census import SteplessCensuses
from leaklab.watcher.stalls.detection import Stalls
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.steps.plain_loops import Loops

_HEARTBEAT_SECONDS = 0.5


@dataclass
class Duties:
    gauge: Gauge
    sampler: Sampler
    clocks: Clocks
    surges: Surges
    loops: Loops
    stalls: Stalls
    investigation: Investigation
    stepless: SteplessCensuses
    threads: Threads
    children: Children
    writer: Writer
    runs_freely: Callable[[], bool]  # False in a Lab, and while another session has taken over.
    on_stall: Callable[[bool], None] | None
    on_heartbeat: Callable[[], None] | None

    def schedule(self) -> list[Duty]:
        return [
            Duty("surges", self._look_inside_the_step),
            Duty("hot loops", self._look_for_loops),
            Duty("working set", self._measure_inside_the_step, every=0.06, share=0.005),
            Duty("child processes", self.measure_children, every=0.1, share=0.01),
            Duty("heartbeat", self._heartbeat, every=_HEARTBEAT_SECONDS / 2),
            Duty("stepless census", self._count_without_steps, every=0.25, share=0.005),
            Duty("sign of life", self.on_heartbeat or (lambda: None), every=_HEARTBEAT_SECONDS),
            Duty("stalls", self._look_for_a_stall, every=0.25),
            Duty("cards", self.gauge.allocators.look_at_cards, every=1, share=0.001),
            Duty("thinning", lambda: self.writer.thin_if_large(Background), every=2),
        ]

    def measure_children(self) -> None:
        if self.children.worth_measuring():
            self.children.measure()
            self.sampler.children = self.children.bytes

    def _look_inside_the_step(self) -> None:
        resident = self.gauge.resident.read()
        self.sampler.peak = max(self.sampler.peak, resident.rss)
        self.surges.poll(resident.anon)

    def _measure_inside_the_step(self) -> None:
        """After a surge, resident memory may stay up, and only live bytes show whether every step needs as much."""
        if self.surges.seen and not self.gauge.is_slow:
            self.sampler.busy = max(self.sampler.busy, self.gauge.live())

    def _look_for_loops(self) -> None:
        leader = self.clocks.leader
        if self.loops.is_needless(leader):
            self.loops.cancel()
        elif self.runs_freely() and self.investigation.window is None:
            started = [thread.ident for thread in list(self.threads.started)[:4] if thread.ident]
            self.loops.poll([threading.main_thread().ident or 0, *started])
        elif leader is not None and leader.record["kind"] == "loop":
            self.loops.poll([leader.thread])

    def _heartbeat(self) -> None:
        sampler, now = self.sampler, perf_counter()
        stepping = now - self.clocks.last_tick() < _HEARTBEAT_SECONDS
        if now - sampler.written_at > (_HEARTBEAT_SECONDS if self.clocks.leader else 0.2):
            sampler.take(measure=not stepping and sampler.budget.allows(5))

    def _count_without_steps(self) -> None:
        if self.clocks.leader is None and self.runs_freely():
            self.stepless.poll()

    def _look_for_a_stall(self) -> None:
        if self.runs_freely() and self.stalls.poll() and self.on_stall:
            self.on_stall(self.stalls.is_outside)
