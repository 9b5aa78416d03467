"""All that the stall detector asks about the running job."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from leaklab.recording.records import EndedThread, FailedChild, ThreadState
from leaklab.system.activity import Activity, activity_of_other_threads, total
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, user_code
from leaklab.watcher.probes.child_processes import ChildProcesses
from leaklab.watcher.probes.datasets import Datasets
from leaklab.watcher.probes.thread_failures import with_failure
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.stalls import outside_waits
from leaklab.watcher.stalls.outside_waits import Awaited
from leaklab.watcher.stalls.thread_states import thread_states

# These bound the search for a pool's failed tasks.
_FRAMES_SEARCHED = 4  # On each stack.
_GLOBALS_SEARCHED = 1000
_ITEMS_SEARCHED = 64  # Of each list or tuple.
_MOST_FAILED_TASKS = 4

_MOST_OPEN_FILES = 6  # Those that were opened last.
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/usr/", "/etc/")


class StallInspector:
    """Looks at the job's threads, pipelines and child processes. It decides nothing about time."""

    def __init__(self, recorder: Recorder, threads: Threads, datasets: Datasets, children: ChildProcesses) -> None:
        self._recorder = recorder
        self._threads = threads
        self._datasets = datasets
        self._children = children

    def activity(self) -> Activity:
        """Return the work that the job has done so far, with that of its child processes."""
        return total([activity_of_other_threads(), self._children.activity])

    def thread_states(self, stepping: int) -> dict[int, ThreadState]:
        return thread_states(self._recorder, stepping)

    def filter_counts(self) -> dict[int, tuple[int, int]]:
        """Return the elements that each filter of a pipeline has taken and passed, by its stage's id."""
        return self._recorder.guard("pipelines", self._datasets.filters) or {}

    def has_children(self) -> bool:
        return bool(self._children.bytes)

    def is_tearing_down(self) -> bool:
        """Whether a thread is still at the instruction that dropped an iterator, whose threads must end."""
        stacks = frames.stacks()
        for thread, instruction in list(self._datasets.teardowns.items()):
            if thread in stacks and frames.instruction_of(stacks[thread]) == instruction:
                return True
        return False

    def ended_threads(self) -> list[EndedThread]:
        """Return the user's threads that ended last, and the tasks of pools that have failed."""
        self._recorder.guard("threads", self._threads.notice_ended)
        ended = list(self._threads.recently_ended)
        for error in _errors_kept_in_futures()[:_MOST_FAILED_TASKS]:
            task = EndedThread("of a pool", t=self._recorder.now())
            ended.append(with_failure(self._recorder, task, error))
        return ended

    def failed_children(self) -> list[FailedChild]:
        return self._recorder.guard("child processes", self._children.failures) or []

    def judge(self, states: dict[int, ThreadState], something_failed: bool) -> Awaited:
        return outside_waits.judge(states, list(self._threads.group_ids), something_failed)

    def open_files(self) -> list[str]:
        """Return the files that are open for reading and may be the job's input."""
        return [path for path in _files_being_read() if _may_be_input(path)][-_MOST_OPEN_FILES:]


def _errors_kept_in_futures() -> list[BaseException]:
    """Find the errors of a pool's tasks. A pool prints none, so a feeder can die unseen."""
    future = getattr(sys.modules.get("concurrent.futures"), "Future", None)
    if future is None:
        return []
    errors = {}
    for value in _values_in_reach():
        if type(value) is future:
            error = vars(value).get("_exception")
            if error is not None:
                errors[id(error)] = error
    return list(errors.values())


def _values_in_reach() -> Iterator[Any]:
    """Yield what the user's running frames have names for. Of a list or tuple, yield its first items."""
    for top in frames.stacks().values():
        for frame in list(user_code.user_frames(top))[:_FRAMES_SEARCHED]:
            values = list(frame_locals.locals_of(frame).values())
            values += list(frame.f_globals.values())[:_GLOBALS_SEARCHED]
            for value in values:
                if type(value) in (list, tuple):
                    yield from value[:_ITEMS_SEARCHED]
                else:
                    yield value


def _files_being_read() -> list[str]:
    try:
        import psutil
    except ImportError:
        return []
    try:
        return [file.path for file in psutil.Process().open_files() if getattr(file, "mode", "r") == "r"]
    except (psutil.Error, OSError):
        return []


def _may_be_input(path: str) -> bool:
    return not path.startswith(_SYSTEM_FOLDERS) and "site-packages" not in path
