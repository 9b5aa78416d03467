"""All that the stall detector asks about the running job."""

from __future__ import annotations

import inspect
from collections.abc import Hashable

from leaklab.recording.records import EndedThread, FailedChild, ThreadState
from leaklab.system.activity import Activity, activity_of_other_threads, total
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, user_code
from leaklab.watcher.probes.child_processes import ChildProcesses
from leaklab.watcher.probes.datasets import Datasets
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.stalls import outside_waits, waits
from leaklab.watcher.stalls.outside_waits import Awaited
from leaklab.watcher.stalls.thread_states import thread_states
from leaklab.watcher.tensorflow.dropping_stages import Throughput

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

    def throughputs(self) -> dict[Hashable, Throughput]:
        """Return what each stage of a pipeline that can drop elements has taken and passed."""
        return self._recorder.guard("pipelines", self._datasets.throughputs) or {}

    def input_progress(self) -> object:
        """Return something that changes whenever an element moves in a pipeline, or one of its generators gets on."""
        return self._recorder.guard("pipelines", self._datasets.elements_made), _variables_of_generators()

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
        """Return the user's threads that ended last, and the tasks of pools whose errors lie unread."""
        self._recorder.guard("threads", self._threads.notice_ended)
        return [*self._threads.recently_ended, *self._threads.futures.tasks()]

    def failed_children(self) -> list[FailedChild]:
        return self._recorder.guard("child processes", self._children.failures) or []

    def judge(self, states: dict[int, ThreadState], something_failed: bool) -> Awaited:
        return outside_waits.judge(states, list(self._threads.group_ids), something_failed)

    def open_files(self) -> list[str]:
        """Return the files that are open for reading and may be the job's input."""
        return [path for path in _files_being_read() if _may_be_input(path)][-_MOST_OPEN_FILES:]


def _variables_of_generators() -> list[int]:
    """Return the addresses of what the user's running generators have names for. One that polls gets nowhere."""
    found = []
    for top in frames.stacks().values():
        generators = [frame for frame in user_code.user_frames(top) if frame.f_code.co_flags & inspect.CO_GENERATOR]
        if generators and waits.wait_of(top).wait not in ("poll", "spin"):
            found += [id(value) for frame in generators for value in frame_locals.locals_of(frame).values()]
    return found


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
