"""Threads by the line that started them, and how the last few ended."""

from __future__ import annotations

import dataclasses
import sys
import threading
import weakref
from collections import deque
from types import CodeType
from typing import Any, MutableMapping

from leaklab.recording import records
from leaklab.watcher.core.patching import Function, Patches, Target
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.probes.thread_failures import may_feed, with_failure
from leaklab.watcher.probes.unread_futures import UnreadFutures

_MOST_ENDED = 8  # The threads that a stall lists as having ended before it.


class Threads(Probe):
    """Follows the threads that the user's lines start. It enters each in `group_ids`, which the census reads."""

    name = "threads"

    def __init__(self, recorder: Recorder, group_ids: MutableMapping[threading.Thread, int]) -> None:
        super().__init__(recorder)
        self.group_ids = group_ids
        self.futures = UnreadFutures(recorder)
        self.recently_ended: deque[records.EndedThread] = deque(maxlen=_MOST_ENDED)
        # What will be said of each thread when it has ended.
        self._descriptions: MutableMapping[threading.Thread, records.EndedThread] = weakref.WeakKeyDictionary()
        # Those that run the user's code, by the id of the description, which outlives the thread here.
        self._running: dict[int, tuple[weakref.ref[threading.Thread], records.EndedThread]] = {}

    def install(self, patches: Patches) -> None:
        # Before the start, since a short thread forgets its target.
        self.hook(patches, [Target("threading", "Thread.start")], before=self._starting)
        self.hook(patches, [Target("threading", "excepthook")], after=self._failed)
        if self._recorder.is_on(self.name):
            patches.wrap([Target("threading", "_format_exc")], self._around_formatting)
        self.futures.install(patches)

    def sample(self, sample: records.Sample) -> None:
        self.notice_ended()

    def notice_ended(self) -> None:
        """Take the threads that have ended out of their groups, and add the user's to `recently_ended`."""
        for group in self._recorder.groups_of("threads"):
            for member in group.members():
                if _has_ended(member):
                    group.forget(id(member))
        for key, (reference, description) in list(self._running.items()):
            thread = reference()
            if thread is None or _has_ended(thread):
                self._running.pop(key, None)
                self.recently_ended.append(dataclasses.replace(description, t=round(self._recorder.now(), 2)))

    def _starting(self, thread: threading.Thread) -> None:
        site = user_code.caller_site()
        if site is None or thread.name.startswith("leaklab"):
            return
        if type(thread).__hash__ is not object.__hash__:  # As a key, it would run the program's code.
            return
        description = records.EndedThread("a library's worker")
        code = _users_code_of(thread)
        if code is not None:
            description.name = code.co_name
            description.runs = self._recorder.site((code.co_filename, code.co_firstlineno))
            description.feeds = may_feed(code)
        group = self._recorder.groups.at(site, "threads", description.name, runs=description.runs)
        if group is None:
            return
        group.track(thread)
        description.group = group.id
        description.site = group.record.site
        self.group_ids[thread] = group.id
        self._descriptions[thread] = description
        if code is not None:
            self._running[id(description)] = (weakref.ref(thread), description)

    def _failed(self, failure: Any) -> None:
        """Note the error that `threading.excepthook` was called with."""
        self._note_failure(failure.thread, failure.exc_value)

    def _around_formatting(self, original: Function) -> Function:
        """Wrap the function with which Python 3.7, which has no such hook, words the error that ends a thread."""

        def format_exc(*arguments: Any, **keywords: Any) -> Any:
            self._recorder.guard(self.name, self._note_failure, threading.current_thread(), sys.exc_info()[1])
            return original(*arguments, **keywords)

        return format_exc

    def _note_failure(self, thread: threading.Thread, error: BaseException | None) -> None:
        description = self._descriptions.get(thread)
        if description is not None and error is not None:
            with_failure(self._recorder, description, error)


def _users_code_of(thread: threading.Thread) -> CodeType | None:
    """Return the code that a thread is going to run, if it is the user's."""
    target = vars(thread).get("_target") or type(thread).run
    function = getattr(target, "__func__", target)
    code: CodeType | None = getattr(function, "__code__", None)
    if code is not None and user_code.USER_FILES[code.co_filename]:
        return code
    return None


def _has_ended(thread: threading.Thread) -> bool:
    return thread.ident is not None and thread.ident not in threading._active  # type: ignore[attr-defined]
