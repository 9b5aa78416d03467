"""One watching of the current process: it wires the probes together, and starts and stops them."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from leaklab.model.errors import LeaklabError
from leaklab.recording.lines import Record
from leaklab.recording.redaction import Redactor
from leaklab.recording.writer import Writer
from leaklab.system import environment, switches
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, pending_calls
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.heap import gc_scan
from leaklab.watcher.heap.census import Census
from leaklab.watcher.probes import child_census
from leaklab.watcher.probes.child_processes import Children
from leaklab.watcher.probes.datasets import OF_LABS, Datasets
from leaklab.watcher.probes.in_step_peaks import Surges
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.probes.made_objects import Makers
from leaklab.watcher.probes.oom_errors import Exhaustion
from leaklab.watcher.probes.queues import Queues
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.probes.traces import Traces
from leaklab.watcher.session import allocation_window
from leaklab.watcher.session.background_thread import Watcher
from leaklab.watcher.session.escalation import Investigation
from leaklab.watcher.session.experiments import Experiments
from leaklab.watcher.session.lab_pause import Pause
from leaklab.watcher.session.periodic_tasks import Duties
from leaklab.watcher.session.sampler import Sampler
from leaklab.watcher.session.stepless_census import SteplessCensuses
from leaklab.watcher.stalls.detection import Stalls
from leaklab.watcher.steps.clocks import MARKED, Clock, Clocks
from leaklab.watcher.steps.hooks import StepHooks
from leaklab.watcher.steps.plain_loops import Loops
from leaklab.watcher.tensorflow import objects, targets


@dataclass
class Options:
    mode: str = "watch"
    limit: int | None = None
    stall_after: float | None = None
    on_step: Callable[[Clock], None] | None = None
    on_stall: Callable[[bool], None] | None = None  # Told whether the job may only be waiting for its input.
    on_heartbeat: Callable[[], None] | None = None
    on_rival: Callable[[], None] | None = None  # Another session wants to start, and this one may be over.
    experiments_at_end: bool = False
    without: frozenset[str] = field(default_factory=switches.from_the_environment)
    redact: bool = False


class Session:
    """Only one is active at a time, since the hooks belong to the whole process."""

    active: Session | None = None

    def __init__(self, path: str | os.PathLike[str], options: Options) -> None:
        self.path, self.options = os.path.abspath(path), options
        self.stopped = False
        self._pause: Pause | None = None
        self._pauses_with_garbage = 0
        self._is_investigating = False
        self._uninvestigated: tuple[Clock, Record | None] | None = None
        self._given_roots: dict[str, Any] = {}
        self._displaced: Session | None = None

    def start(self) -> None:
        self._make_way()
        command = sys.orig_argv[1:] if self.options.mode == "run" else []
        header = environment.header(self.options.mode, command, os.getpid(), self.options.limit)
        without = self.options.without | (self._displaced.options.without if self._displaced else frozenset())
        without |= frozenset() if switches.python_is_known() else switches.UNSAFE
        header["without"] = sorted(without)
        redactor = Redactor() if self.options.redact else None
        self.writer = Writer(self.path, redactor.header(header) if redactor else header)
        self.recorder = recorder = Recorder(self.writer.write, redactor, without)
        _note_what_is_off(recorder)
        self._patches = patches = Patches(recorder.guard)
        self._gauge = gauge = Gauge(recorder, is_paced=self.options.mode != "lab")
        self.clocks = clocks = Clocks(recorder, self._stepped)
        self._steps = StepHooks(recorder, clocks, Traces(recorder, gauge, patches), patches, gauge.allocators.usage)
        self._datasets, self._makers = Datasets(recorder, patches), Makers(recorder, patches)
        self._threads, self._children = Threads(recorder, patches), Children(recorder, patches)
        Queues(recorder, patches)
        self._census = Census(recorder, self._threads.started)
        self._census.given_roots = self._given_roots
        Exhaustion(recorder, clocks, gauge.allocators.usage, self._census, patches, self._ran_out_of_memory)
        self._experiments = Experiments(recorder, gauge, self._census)
        self._investigation = Investigation(recorder, gauge, self._census)
        self._stepless = SteplessCensuses(recorder, gauge, self._census)
        self._surges, self._loops = Surges(recorder, clocks), Loops(recorder, clocks)
        self.stalls = Stalls(
            recorder, clocks, (self._threads, self._datasets, self._children), self.options.stall_after
        )
        self._sampler = Sampler(recorder, gauge, clocks)
        self._sampler.probes = {
            "pipelines": self._datasets.sample,
            "graphs and tapes": lambda _: self._makers.sample(),
            "threads": lambda _: self._threads.sample(),
        }
        self._steps.on_first_ticks = {"session": self._saw_session, "dataset": self._saw_iterator}
        self._duties = Duties(
            gauge=gauge,
            sampler=self._sampler,
            clocks=clocks,
            surges=self._surges,
            loops=self._loops,
            stalls=self.stalls,
            investigation=self._investigation,
            stepless=self._stepless,
            threads=self._threads,
            children=self._children,
            writer=self.writer,
            runs_freely=lambda: self.options.mode != "lab" and Session.active is self,
            on_stall=self.options.on_stall,
            on_heartbeat=self.options.on_heartbeat,
        )
        self._watcher = Watcher(recorder, self._duties.schedule(), clocks.last_hooked_step)
        self._checked_tensorflow = False
        self._versions: dict[str, str] = {}
        self._is_on = False
        child_census.follow(patches, self.path, recorder, self.options.redact)
        for module in ("tensorflow", "keras", "tf_keras"):
            patches.after_import(module, self._imported)
        patches.after_import("tracemalloc", allocation_window.give_back)
        self._switch_on()
        if self.options.mode != "run":
            recorder.guard("earlier iterators", self._adopt_iterators)
        self._last_sample = self._sampler.take()

    def stop(self, how: str = "exit", detail: str | None = None, code: int | None = None, look: bool = True) -> None:
        if self.stopped:
            return
        try:
            self.stop_watching(look)
            if look:
                self.collect_garbage()
            if look and self.options.mode == "run":
                self.empty_caches()
            self.recorder.write("end", how=how, code=code, detail=detail)
        finally:
            self.close()

    def stop_watching(self, look: bool = True) -> None:
        """The first part of `stop`. It changes nothing of the program's, which may still be in mid-loop."""
        self.stopped = True
        self._investigation.close_window()
        self._switch_off()
        self._investigation.close_window()  # The watcher may have had one opened meanwhile.
        self._gauge.is_paced = False
        if self._pause is None:  # Otherwise it would see what has happened since.
            self.recorder.guard("final census", self._last_look, look)
        else:
            self._pause.close()

    def collect_garbage(self) -> None:
        """Once the program's `finally` blocks have run."""
        if self._experiments_are_due():
            self._experiments.collect()

    def empty_caches(self) -> None:
        """Once all of the program has run."""
        if self._experiments_are_due():
            self._experiments.empty_caches()

    def close(self) -> None:
        self.recorder.closed = True
        self.writer.close()
        self._gauge.resident.close()
        self._given_roots.clear()
        for group in self.recorder.groups.values():
            group.release()

    def suspend(self) -> None:
        """Hooks come off, and the time and memory that pass until `resume` are kept out of the measurements."""
        if self._pause is not None or self.stopped:
            return
        self._investigation.pause()
        self._switch_off()
        self.recorder.paused_at = perf_counter()
        self._pause = Pause(self._gauge)
        self._pauses_with_garbage += self._pause.garbage > 4_000_000
        if self._pauses_with_garbage >= 3:
            self.recorder.note(
                "young garbage",
                "The steps leave megabytes in reference cycles, which a Lab collects between steps. "
                "A real loop may let them pile up: watch it with %%leaklab.",
            )

    def count_background_work(self) -> None:
        """Say that only leaklab has run in the pause so far, so that a prefetch that refilled is not taken for it."""
        if self._pause is not None and self._works_in_the_background():
            self._pause.count_native_changes()

    def resume(self, alone: bool) -> None:
        """`alone` says that nothing but leaklab has run in the pause."""
        if self._pause is None or self.stopped:
            return
        self._make_way()
        self._sampler.forget_peaks()
        self._sampler.own += self._pause.added_by_others(alone and self._works_in_the_background())
        if self.clocks.leader is not None:
            self.recorder.guard("line windows", self._investigation.carry_on, self.clocks.leader)
        self.recorder.origin += perf_counter() - (self.recorder.paused_at or perf_counter())
        self._pause.close()
        self.recorder.paused_at = self._pause = None
        self._switch_on()

    @contextlib.contextmanager
    def excluded(self) -> Iterator[None]:
        """Keeps what is allocated inside out of the ledger."""
        before = self._gauge.live()
        try:
            yield
        finally:
            self._sampler.own += self._gauge.live() - before

    def mark_step(self) -> None:
        if self.options.mode == "lab" and (clock := self.clocks.by_key.get("marked")):
            clock.due_count = 0
        self._steps.mark(sys._getframe(1))

    def name_steps(self, name: str, site: tuple[str, int] | None) -> None:
        """What the steps that are going to be marked are called."""
        self.clocks.add("marked", "marked", name, site if site and USER_FILES[site[0]] else None, MARKED)

    def resident_bytes(self) -> int:
        return self._gauge.resident.read().rss + self._sampler.children

    def add_root(self, name: str, thing: object) -> None:
        self._given_roots[name] = thing

    def investigate(self) -> None:
        """Give the last step its census or window, if one is due. A Lab asks for this once it has shown the step."""
        if self._is_investigating:  # A plain loop's step can be handed to the main thread at any bytecode.
            return
        step, self._uninvestigated = self._uninvestigated, None
        try:
            self._is_investigating = True
            if step is not None:
                self.recorder.guard("investigation", self._investigation.stepped, *step)
        finally:
            self._is_investigating = False
        if self._pause is not None:
            self._investigation.pause()

    def snapshot(self, deep: bool = True, then_trace_allocations: bool = False) -> None:
        """A census while the session is suspended."""
        self.investigate()
        if deep:
            self._investigation.count_types()
        self._investigation.snapshot(threading.get_ident(), deep)
        self._investigation.wants_allocations |= then_trace_allocations

    def run_experiments(self) -> None:
        """Those that a program which goes on can bear."""
        self._investigation.close_window()
        with self.excluded() if self._pause is None else contextlib.nullcontext():
            self._experiments.weigh_holders(threading.get_ident())
            self._experiments.trim()
            self._experiments.collect()

    def _experiments_are_due(self) -> bool:
        wanted = self.options.mode == "run" or self.options.experiments_at_end
        return wanted and self._investigation.grew and self.clocks.leader is not None and self._pause is None

    def _works_in_the_background(self) -> bool:
        """A tf.compat.v1.Session keeps its pipelines and queues out of sight."""
        return self._gauge.allocators.session_has_run or any(map(self.recorder.groups_of, ("iterators", "threads")))

    def _make_way(self) -> None:
        """A watch inside `leaklab run` takes over for as long as it lasts."""
        if (rival := Session.active) is not None and rival.options.on_rival:
            rival.options.on_rival()
        other = Session.active
        if other is not None and other.options.mode != "run":
            raise LeaklabError("leaklab is already watching this process; end that watch or pause that Lab first")
        if other is not None:
            other._investigation.close_window()
            other._patches.remove()
        self._displaced = other

    def _switch_on(self) -> None:
        Session.active = self
        frame_locals.are_read = self.recorder.is_on("local variables")
        self._patches.apply()
        self._is_on = True
        self._surges.start_over()
        self.stalls.start_over()
        self._watcher.start()

    def _switch_off(self) -> None:
        if not self._is_on:
            return
        self._watcher.stop()
        self._loops.cancel()
        self.recorder.guard("surges", self._surges.close)
        self._is_on = False
        self._patches.remove()
        if Session.active is self:
            Session.active, self._displaced = self._displaced, None
            if Session.active is not None:
                frame_locals.are_read = Session.active.recorder.is_on("local variables")
                Session.active._patches.apply()

    def _stepped(self, clock: Clock) -> None:
        fresh = self.options.mode == "lab" or self._sample_is_due(clock)
        if fresh:
            self._last_sample = self._sampler.take(clock)
        if fresh or self._uninvestigated is None or self.options.mode == "lab":
            self._uninvestigated = clock, self._last_sample if fresh else None
        if clock.thread == threading.main_thread().ident != threading.get_ident():
            # The watcher counted a plain loop. A census beside it would hold what the loop drops meanwhile.
            pending_calls.on_main_thread(self._follow_the_step)
        else:
            self._follow_the_step()

    def _follow_the_step(self) -> None:
        clock = self.clocks.leader
        if self.stopped or clock is None:
            return
        if self.options.mode != "lab" or self._investigation.window is not None:
            self.investigate()
        if self.options.on_step:
            self.options.on_step(clock)

    def _sample_is_due(self, clock: Clock) -> bool:
        """However slow a sample is, some are taken at ever wider gaps. A window asks for every step, and gets fewer."""
        sampled, budget = self._last_sample["clocks"].get(clock.id, 0), self._sampler.budget
        if clock.count <= 2:
            budget.start_over()
            self._watcher.start_over()
        if clock.count > 1.2 * sampled:
            return True
        moved = clock.count > sampled + sampled // 40 or clock.last - self._sampler.measured_at > 0.05
        return moved and budget.allows(3 if self._investigation.grew else 1)

    def _ran_out_of_memory(self) -> None:
        self._investigation.close_window()  # It would charge the look at the failed step to a line.
        self._gauge.allocators.look_at_cards()

    def _saw_session(self, session: Any) -> None:
        self._gauge.allocators.session_has_run = True
        self.recorder.guard("graphs and tapes", self._makers.saw_session, session)

    def _saw_iterator(self, iterator: Any) -> None:
        self.recorder.guard("pipelines", self._datasets.adopt_if_new, iterator)

    def _adopt_iterators(self) -> None:
        if (cls := objects.iterator_type()) and objects.context() is not None and not gc_scan.too_many():
            for iterator in gc_scan.objects_where({cls}.__contains__)[-8:]:
                if iterator not in OF_LABS:
                    self._datasets.adopt_if_new(iterator)

    def _imported(self) -> None:
        self._surges.start_over()
        if not self._checked_tensorflow and "tensorflow" in environment.versions():
            self._checked_tensorflow = True
            for probe in targets.missing():
                self.recorder.switch_off(probe, "this TensorFlow does not have the function that it wraps")
        if (versions := environment.versions()) != self._versions:
            self._versions = versions
            self.recorder.write("environment", values=versions)

    def _last_look(self, at_the_heap: bool) -> None:
        self.recorder.guard("child processes", self._duties.measure_children)
        self._sampler.take()
        if at_the_heap and self.clocks.leader is None and self._stepless.taken:
            self._stepless.take()
        if not at_the_heap or self.clocks.leader is None:
            return
        ended = self.options.mode == "run"
        if self._investigation.grew or ended:
            self._investigation.count_types()
            self._investigation.snapshot(self.clocks.stepping_thread, deep=True)
        if self._experiments_are_due():
            self._experiments.weigh_holders(threading.get_ident())
        if ended or self._experiments_are_due():
            self._experiments.trim()


def _note_what_is_off(recorder: Recorder) -> None:
    if not switches.python_is_known():
        build = " without the GIL" if switches.is_free_threaded() else ""
        python = f"{sys.implementation.name} {sys.version_info[0]}.{sys.version_info[1]}{build}"
        recorder.note("python", f"leaklab has not been checked on this Python ({python}), and keeps to its safe level.")
    if recorder.without:
        recorder.note("without", f"These probes were switched off: {', '.join(sorted(recorder.without))}.")


def _forget_in_the_child() -> None:
    """A forked process shares the recording's file, and must leave it to its parent."""
    session, Session.active = Session.active, None
    while session is not None:
        session.stopped = session.recorder.closed = True
        session._is_on = False
        if session._investigation.window is not None:
            session._investigation.window.cancel()
        session._loops.cancel()
        session = session._displaced


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_the_child)
