"""Watches the workers of `multiprocessing` from inside, so that a leak in one is traced to its line."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import Any, NamedTuple

from leaklab.model.units import MB
from leaklab.recording import writer
from leaklab.recording.redaction import Redactor
from leaklab.system.process_memory import ResidentMemory
from leaklab.watcher.core.patching import Function, Patches, Target
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, pending_calls, user_code
from leaklab.watcher.heap.census import Census
from leaklab.watcher.session.background_thread import Duty, Watcher

_FIRST_LOOK = 4 * MB


class _Settings(NamedTuple):
    """Plain values, since they travel to a spawned worker."""

    path: str
    origin: float
    without: tuple[str, ...]
    redact: bool


def follow(patches: Patches, path: str, recorder: Recorder, redact: bool) -> None:
    def forked(original: Function) -> Function:
        def bootstrap(*arguments: Any, **keywords: Any) -> Any:
            _start(*settings)
            return original(*arguments, **keywords)

        return bootstrap

    def spawned(original: Function) -> Function:
        def preparation_data(*arguments: Any, **keywords: Any) -> Any:
            return {**original(*arguments, **keywords), "leaklab": _StartsOnArrival(settings)}

        return preparation_data

    settings = _Settings(path, time.time() - recorder.now(), tuple(recorder.without), redact)
    if recorder.is_on("workers"):
        patches.wrap([Target("multiprocessing.process", "BaseProcess._bootstrap")], forked)
        patches.wrap([Target("multiprocessing.spawn", "get_preparation_data")], spawned)


class _StartsOnArrival:
    """Travels to a spawned worker among its preparation data, where `multiprocessing` ignores unknown keys."""

    def __init__(self, settings: _Settings) -> None:
        self._arguments = tuple(settings)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through `exec`, so that a worker on another Python, which has no leaklab, starts all the same.
        code = f"try:\n from {__name__} import _start\n _start(*arguments)\nexcept ImportError:\n pass"
        return exec, (code, {"arguments": self._arguments})


def _start(*settings: Any) -> None:
    path, origin, without, redact = _Settings(*settings)
    recorder = Recorder(lambda record: writer.append(path, record), Redactor() if redact else None, without)
    recorder.origin -= time.time() - origin
    frame_locals.are_read = recorder.is_on("local variables")
    with contextlib.suppress(RuntimeError):  # No thread to be had.
        Watcher(recorder, [Duty("workers", _Growth(recorder).poll)], None).start()


class _Growth:
    """Takes a census each time that the worker has grown."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._resident: ResidentMemory | None = None
        self._census = Census(recorder, {})
        self._base = self._level = 0
        self._born = self._looked = time.monotonic()
        self._main = threading.get_ident()

    def poll(self) -> None:
        if self._resident is None:  # A worker that ends at once is spared the file.
            self._resident = ResidentMemory()
            self._base = self._level = self._resident.read().anon
        if pending_calls.withdraw(self._look):  # The main thread waits, so it will drop nothing meanwhile.
            self._look()
        anon, now = self._resident.read().anon, time.monotonic()
        if anon - self._level < _FIRST_LOOK:
            return
        has_risen = anon - self._level > 0.3 * (self._level - self._base)
        # By time as well, or a slow leak would hide behind the data that the worker loaded first.
        is_time = now - self._looked > 0.3 * (self._looked - self._born)
        if user_code.is_importing(frames.stack_of(self._main)):  # A spawned worker imports TensorFlow anew.
            self._base = self._level = anon
        elif has_risen or is_time:
            self._level, self._looked = anon, now
            pending_calls.on_main_thread(self._look)

    def _look(self) -> None:
        if record := self._recorder.guard("census", self._census.take, self._main, False):
            self._recorder.write("census", pid=os.getpid(), anon=self._level, **record)
