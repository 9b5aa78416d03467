"""The errors that lie in futures and that nobody has asked for. A pool prints none, so its tasks can die unseen."""

from __future__ import annotations

import re
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any

from leaklab.recording import records
from leaklab.watcher.core.patching import Patches, Target
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.probes.thread_failures import with_failure

_FUTURES = "concurrent.futures._base"
_MOST_KEPT = 16
_MOST_LISTED = 4
# Describing an error opens files, and a program may fail by the thousand on purpose.
_ALWAYS_DESCRIBED = 32
_SECONDS_BETWEEN_LATER_ONES = 0.5
_FRAME = re.compile(r'File "(.*)", line (\d+)')


@dataclass
class _Failure:
    """It outlives its future, and keeps nothing of the program's."""

    task: records.EndedThread | None = None
    was_read: bool = False


class UnreadFutures(Probe):
    name = "threads"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._of_futures: weakref.WeakKeyDictionary[Any, _Failure] = weakref.WeakKeyDictionary()
        self._latest: deque[_Failure] = deque(maxlen=_MOST_KEPT)
        self._described = 0
        self._described_at = 0.0

    def install(self, patches: Patches) -> None:
        self.hook(patches, [Target(_FUTURES, "Future.set_exception")], after=self._failed)
        self.hook(patches, [Target(_FUTURES, "Future._Future__get_result")], before=self._read)
        self.hook(patches, [Target(_FUTURES, "Future.exception")], after=self._read)

    def tasks(self) -> list[records.EndedThread]:
        """Return the last tasks whose errors are still unread."""
        unread = [failure.task for failure in list(self._latest) if failure.task and not failure.was_read]
        return unread[-_MOST_LISTED:]

    def _failure_of(self, future: Any) -> _Failure | None:
        """Whoever waits for a future may read it before its failure has been noted, so either makes the entry."""
        hashing: object = type(future).__hash__
        if future._exception is None or hashing is not object.__hash__:
            return None
        return self._of_futures.setdefault(future, _Failure())

    def _read(self, future: Any) -> None:
        failure = self._failure_of(future)
        if failure is not None:
            failure.was_read = True

    def _failed(self, future: Any) -> None:
        failure = self._failure_of(future)
        now = self._recorder.now()
        is_too_soon = self._described >= _ALWAYS_DESCRIBED and now - self._described_at < _SECONDS_BETWEEN_LATER_ONES
        if failure is None or failure.was_read or is_too_soon:
            return
        self._described += 1
        self._described_at = now
        task = records.EndedThread("of a pool", unread=True, t=round(now, 2))
        with_failure(self._recorder, task, future._exception)
        task.raised = self._recorder.site(_line_in_a_worker(future._exception)) or task.raised
        failure.task = task
        self._latest.append(failure)


def _line_in_a_worker(error: BaseException) -> tuple[str, int] | None:
    """Return the user's innermost line in the traceback that a pool of processes sends as text."""
    if type(error.__cause__).__name__ != "_RemoteTraceback":
        return None
    frames = _FRAME.findall(vars(error.__cause__)["tb"])
    return next(((file, int(line)) for file, line in reversed(frames) if USER_FILES[file]), None)
