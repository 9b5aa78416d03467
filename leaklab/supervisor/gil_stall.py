"""Sees from outside the one stall that the job cannot report: a stuck thread that holds the GIL."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.supervisor import proc_status
from leaklab.supervisor.job_process import LAUNCHER
from leaklab.supervisor.job_stacks import DumpedThread, request_stacks
from leaklab.supervisor.reported_status import JobThread, ReportedStatus, read_status
from leaklab.system import idleness
from leaklab.system.activity import Activity, activity_of
from leaklab.system.job_status import Status
from leaklab.watcher.core.sources import Sources
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.tensorflow import targets

if TYPE_CHECKING:
    import psutil

_LEAST_SILENCE_SECONDS = 2.0  # However little patience the user has: a busy machine holds up any thread.
_FIRST_LOOK_SECONDS = _LEAST_SILENCE_SECONDS / 2  # Of silence. From then on its memory is followed.
_LOOK_SECONDS = 0.3  # How long a look at the threads lasts, and the least time between two.
_SUSPENDED_SECONDS = 5  # A longer gap between two polls means that Ctrl-Z stopped this process too.
_COMPUTING_SHARE_OF_A_CORE = 0.1  # Threads that only ask for the GIL stay below it.
_PATIENCES_FOR_COMPUTING = 2  # A long computation gets so many times the patience of a wait.
_MOST_CALM_WAKINGS = 5  # In one look. A thread that wants the GIL wakes every few milliseconds.
_MOST_FRAMES = 8  # Of each thread's stack, as many as the job itself records.

# The starts of the names of the files in which a thread has let go of the GIL to wait.
_WAITING_FILES = ("threading.py", "queue.py", "connection.py", "selectors.py", *targets.WAITING_FILES)
_HALTED = ("stopped", "tracing-stop", "zombie")  # As psutil names the states of a process.


class _ThreadLook(NamedTuple):
    """What a silent job did during one look."""

    rate: Activity
    wanting_the_gil: set[int]  # The idents of those threads.
    wakings_are_known: bool


class GilStallDetector:
    """Listens to the beat of the watcher's thread, which falls silent while another keeps the GIL."""

    def __init__(self, pid: int, status: Status, stacks: Path, writer: TimedWriter) -> None:
        self._pid = pid
        self._status = status
        self._stacks = stacks
        self._writer = writer
        self._sources = Sources(writer)
        self._beat: float | None = None
        self._silent_since = time.monotonic()
        self._polled_at = self._silent_since
        self._next_look = 0.0
        self._resident: int | None = None  # When it last changed during this silence.
        self._is_frozen = False

    def poll(self) -> records.Stall | None:
        """Return the stall at the moment when it is found. It is then in the recording."""
        now = time.monotonic()
        status = read_status(self._status)
        self._listen(status, now)
        if status.watcher is None or self._is_frozen:
            return None
        if now < self._silent_since + _FIRST_LOOK_SECONDS or now < self._next_look:
            return None
        self._next_look = now + _LOOK_SECONDS
        import psutil

        silence = now - self._silent_since
        with contextlib.suppress(psutil.Error, OSError):
            job = psutil.Process(self._pid)
            if self._memory_has_changed(job) or job.status() in _HALTED:
                self._silent_since = now
            elif silence > max(status.patience, _LEAST_SILENCE_SECONDS):
                return self._record_if_stalled(job, status, status.watcher, silence)
        return None

    def _listen(self, status: ReportedStatus, now: float) -> None:
        """Begin the silence anew after a beat, and after a time in which none could be heard."""
        if status.beat != self._beat:
            if self._is_frozen:
                self._writer.add(records.Resumed())
            self._beat = status.beat
            self._silent_since = now
            self._resident = None
            self._is_frozen = False
        if now - self._polled_at > _SUSPENDED_SECONDS:
            self._silent_since = now
        self._polled_at = now

    def _memory_has_changed(self, job: psutil.Process) -> bool:
        """Whether the job is in one long call that keeps taking memory, such as unpickling a file."""
        resident = job.memory_info().rss
        if not self._resident:
            self._resident = resident
        if abs(resident - self._resident) <= MB:
            return False
        self._resident = resident
        return True

    def _record_if_stalled(
        self, job: psutil.Process, status: ReportedStatus, watcher: JobThread, silence: float
    ) -> records.Stall | None:
        """Examine a job that has been silent for too long."""
        threads = {thread.ident: thread for thread in [*status.threads, watcher]}
        look = self._look_at(job, threads.values())
        if look.rate.traffic:
            return None
        if look.wakings_are_known and watcher.ident not in look.wanting_the_gil:
            return None  # It is silent for another reason, such as a disk that does not answer.
        if _has_become_another_program(job, watcher):
            return None

        calm = [thread for thread in threads.values() if thread.ident not in look.wanting_the_gil]
        computes = look.rate.cpu > _COMPUTING_SHARE_OF_A_CORE or self._any_is_ready_to_run(calm)
        if computes and not _has_computed_too_long(status, silence):
            return None
        waits = self._waits_of(calm)
        if waits and waits.issubset(idleness.AWAITED):  # Whichever of them holds the GIL, it waits for input.
            self._writer.note("idle", "For a while the program was idle: it waited for input or for requests.")
            self._silent_since = time.monotonic()
            return None

        stall = records.Stall(round(silence, 1), round(look.rate.cpu, 3), computes, holds_gil=True)
        if not computes:
            stall.outside = idleness.OUTSIDE in waits or idleness.waits_for_input(self._pid)
        stall.threads = self._thread_states(threads, look.wanting_the_gil)
        if read_status(self._status).beat != self._beat:  # It has come back meanwhile.
            return None
        self._writer.add(stall)
        self._is_frozen = True
        return stall

    def _look_at(self, job: psutil.Process, threads: Collection[JobThread]) -> _ThreadLook:
        """Watch the job for a moment. Threads that want the GIL keep waking, and its holder does not."""
        activity_before = activity_of(job)
        wakings_before = self._wakings(threads)
        time.sleep(_LOOK_SECONDS)
        rate = activity_of(job).rate_since(activity_before, _LOOK_SECONDS)
        wanting_the_gil = set()
        for ident, count in self._wakings(threads).items():
            if count - wakings_before.get(ident, 0) > _MOST_CALM_WAKINGS:
                wanting_the_gil.add(ident)
        return _ThreadLook(rate, wanting_the_gil, wakings_are_known=bool(wakings_before))

    def _wakings(self, threads: Iterable[JobThread]) -> dict[int, int]:
        counts = {}
        for thread in threads:
            count = proc_status.wakings(self._pid, thread.native_id)
            if count is not None:
                counts[thread.ident] = count
        return counts

    def _any_is_ready_to_run(self, threads: Iterable[JobThread]) -> bool:
        """Whether a thread computes. On a crowded machine it may get little time, but is always ready."""
        return any(proc_status.is_ready_to_run(self._pid, thread.native_id) for thread in threads)

    def _waits_of(self, threads: Iterable[JobThread]) -> set[records.Wait | None]:
        """Return what the threads wait for, with None for any of which that is not known."""
        waits: set[records.Wait | None] = set()
        for thread in threads:
            if thread.native_id is None:
                waits.add(None)
            else:
                waits.add(idleness.ProcessTree(self._pid).wait_of(self._pid, thread.native_id))
        return waits

    def _thread_states(self, threads: dict[int, JobThread], wanting_the_gil: set[int]) -> list[records.ThreadState]:
        """Describe the threads that are in the user's code, the likeliest holder of the GIL first."""
        states = []
        for dumped in request_stacks(self._pid, self._stacks, read_status(self._status)):
            state = self._state_of(dumped)
            if state is None:
                continue
            if dumped.ident in threads:
                state.name = threads[dumped.ident].name
            if dumped.ident in wanting_the_gil:
                state.wait = "gil"
            elif state.inside.startswith(_WAITING_FILES):
                state.wait = "event"
            states.append(state)
        return sorted(states, key=lambda state: state.wait is not None)

    def _state_of(self, dumped: DumpedThread) -> records.ThreadState | None:
        """Say where a thread is, or return None if it has no frame of the user's."""
        own_frames = [frame for frame in dumped.frames if USER_FILES[frame.file]]
        if not own_frames:
            return None
        stack = [self._sources.site((frame.file, frame.line)) for frame in own_frames]
        innermost = dumped.frames[0]
        inside = f"{os.path.basename(innermost.file)}:{innermost.function}"
        return records.ThreadState("a thread", stack[:_MOST_FRAMES], inside)


def _has_computed_too_long(status: ReportedStatus, silence: float) -> bool:
    """Whether a computation counts as a stall. Before the first step, it may take any time."""
    return status.has_stepped and silence > _PATIENCES_FOR_COMPUTING * status.patience


def _has_become_another_program(job: psutil.Process, watcher: JobThread) -> bool:
    """Whether the job has called `exec`, after which its silence means nothing."""
    has_its_watcher = proc_status.has_thread(job.pid, watcher.native_id)
    if has_its_watcher is None:
        return LAUNCHER not in " ".join(job.cmdline())
    return not has_its_watcher
