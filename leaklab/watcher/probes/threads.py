"""Threads by the line that started them, and how the last few ended."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from pathlib import PosixPath, WindowsPath
from types import CodeType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.patching import Function, Patches, Target
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.probes.made_objects import afterwards

_HANDS_OVER = {"put", "put_nowait", "send", "set", "notify", "notify_all", "acquire", "release"}
_PATH_TYPES = (str, PosixPath, WindowsPath)  # A subclass could run the program's code.


class Threads:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder = recorder
        self.started: weakref.WeakKeyDictionary[threading.Thread, Record] = weakref.WeakKeyDictionary()
        self.ended: deque[Record] = deque(maxlen=8)
        self._running: dict[int, tuple[weakref.ref[threading.Thread], Record]] = {}
        if recorder.is_on("threads"):
            patches.wrap([Target("threading", "Thread.start")], self._wrap_start)
            patches.wrap([Target("threading", "excepthook")], afterwards(recorder, "threads", self._failed))

    def _wrap_start(self, original: Function) -> Function:
        def start(thread: threading.Thread) -> None:
            self._recorder.guard("threads", self._starting, thread)  # First: a short thread forgets its target.
            original(thread)

        return start

    def _starting(self, thread: threading.Thread) -> None:
        site = user_code.caller_site()
        if site is None or thread.name.startswith("leaklab") or type(thread).__hash__ is not object.__hash__:
            return
        target = vars(thread).get("_target") or type(thread).run
        code = getattr(getattr(target, "__func__", target), "__code__", None)
        own = code is not None and user_code.USER_FILES[code.co_filename]
        name = code.co_name if code is not None and own else "a library's worker"
        runs = self._recorder.site((code.co_filename, code.co_firstlineno)) if code is not None and own else None
        if group := self._recorder.group("threads", name, site, runs=runs):
            group.track(thread)
            record = {"name": name, "group": group.id, "site": group.record["site"], "runs": runs}
            record["feeds"] = code is not None and own and may_feed(code)
            self.started[thread] = record
            if own:
                self._running[id(record)] = (weakref.ref(thread), record)

    def _failed(self, failure: Any) -> None:
        record = self.started.get(failure.thread)
        if record is not None and failure.exc_value is not None:
            record.update(described_failure(self._recorder, failure.exc_value))

    def sample(self) -> None:
        for group in self._recorder.groups_of("threads"):
            for thread in group.members():
                if _has_ended(thread):
                    group.forget(id(thread))
        for key, (reference, record) in list(self._running.items()):
            thread = reference()
            if thread is None or _has_ended(thread):
                self._running.pop(key, None)
                self.ended.append({**record, "t": round(self._recorder.now(), 2)})


def _has_ended(thread: threading.Thread) -> bool:
    return thread.ident is not None and thread.ident not in threading._active  # type: ignore[attr-defined]


def described_failure(recorder: Recorder, error: BaseException) -> Record:
    record: Record = {"error": f"{type(error).__name__}: {error}"[:300], "files": [], "feeds": False}
    trace = error.__traceback__
    while trace is not None:
        code = trace.tb_frame.f_code
        if user_code.USER_FILES[code.co_filename]:
            record["raised"] = recorder.site((code.co_filename, trace.tb_lineno))
            record["files"] = files_named_in(trace.tb_frame) or record["files"]
            record["feeds"] = record["feeds"] or may_feed(code)
        trace = trace.tb_next
    return record


def may_feed(code: CodeType) -> bool:
    """Whether a function calls something that another thread could be waiting for."""
    names = (*code.co_names, *code.co_varnames, *code.co_freevars)
    return not _HANDS_OVER.isdisjoint(code.co_names) or any("enqueue" in name for name in names)


def files_named_in(frame: Frame) -> list[str]:
    """The existing files that a frame's local variables name: most likely the input that it was reading."""
    paths = [str(value) for value in frame_locals.locals_of(frame).values() if type(value) in _PATH_TYPES][:30]
    return [path for path in paths if len(path) < 300 and os.path.isfile(path)][:3]
