"""Watches the child processes of `multiprocessing` from inside, so that a leak in one is followed to its line."""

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
from leaklab.watcher.core.background_thread import BackgroundThread, PeriodicTask
from leaklab.watcher.core.patching import Function, Patches, Target
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, pending_calls, user_code
from leaklab.watcher.heap.census import CensusTaker

_LEAST_RISE = 4 * MB  # Since the last census. Less is within the noise of resident memory.
_SHARE_BETWEEN_CENSUSES = 0.3  # Of the growth so far, or of the child's age: censuses get ever rarer.


class _Settings(NamedTuple):
    """What a child needs to add to the recording. Plain values, since they travel to a spawned child."""

    path: str
    origin: float  # The Unix time at which the run began.
    without: tuple[str, ...]
    redact: bool


class ChildCensus(Probe):
    """Starts a background thread in each child process, which takes a census whenever the child has grown.

    Its wrappers are not the usual ones: one runs in the child, where this recorder is closed, and the other adds to
    a result.
    """

    name = "workers"

    def __init__(self, recorder: Recorder, path: str, redact: bool) -> None:
        super().__init__(recorder)
        self._settings = _Settings(path, time.time() - recorder.now(), tuple(recorder.without), redact)

    def install(self, patches: Patches) -> None:
        if self._recorder.is_on(self.name):
            patches.wrap([Target("multiprocessing.process", "BaseProcess._bootstrap")], self._starting_after_a_fork)
            patches.wrap([Target("multiprocessing.spawn", "get_preparation_data")], self._sending_the_settings)

    def _starting_after_a_fork(self, original: Function) -> Function:
        def bootstrap(*arguments: Any, **keywords: Any) -> Any:
            _start(*self._settings)
            return original(*arguments, **keywords)

        return bootstrap

    def _sending_the_settings(self, original: Function) -> Function:
        def preparation_data(*arguments: Any, **keywords: Any) -> Any:
            return {**original(*arguments, **keywords), "leaklab": _StartsOnArrival(self._settings)}

        return preparation_data


class _StartsOnArrival:
    """Travels to a spawned child among its preparation data, where `multiprocessing` ignores unknown keys."""

    def __init__(self, settings: _Settings) -> None:
        self._arguments = tuple(settings)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through `exec`, so that a child on another Python, which has no leaklab, starts all the same.
        code = f"try:\n from {__name__} import _start\n _start(*arguments)\nexcept ImportError:\n pass"
        return exec, (code, {"arguments": self._arguments})


def _start(path: str, origin: float, without: tuple[str, ...], redact: bool) -> None:
    """Begin to watch this process, which is the child."""
    redactor = None
    if redact:
        redactor = Redactor()
    recorder = Recorder(lambda line: writer.append(path, line), redactor, without)
    recorder.origin -= time.time() - origin
    frame_locals.are_read = recorder.is_on("local variables")
    task = PeriodicTask(ChildCensus.name, _CensusesInTheChild(recorder).poll)
    with contextlib.suppress(RuntimeError):  # No thread to be had.
        BackgroundThread(recorder, [task], last_step=None).start()


class _CensusesInTheChild:
    """Takes a census each time that this process has grown. Sizes are anonymous resident bytes."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._resident: ResidentMemory | None = None
        self._census = CensusTaker(recorder, thread_groups={}, given_roots={})
        self._main_thread = threading.get_ident()
        self._base = 0  # After the imports.
        self._level = 0  # At the last census.
        self._born_at = time.monotonic()
        self._looked_at = self._born_at

    def poll(self) -> None:
        if self._resident is None:  # A child that ends at once is spared the file.
            self._resident = ResidentMemory()
            self._start_from(self._resident.read().anon)
        if pending_calls.withdraw(self._take):  # The main thread waits, so it will drop nothing meanwhile.
            self._take()
        anon = self._resident.read().anon
        now = time.monotonic()
        if anon - self._level < _LEAST_RISE:
            return
        if user_code.is_importing(frames.stack_of(self._main_thread)):  # A spawned child imports TensorFlow anew.
            self._start_from(anon)
        elif self._is_due(anon, now):
            self._level = anon
            self._looked_at = now
            pending_calls.on_main_thread(self._take)

    def _start_from(self, anon: int) -> None:
        self._base = anon
        self._level = anon

    def _is_due(self, anon: int, now: float) -> bool:
        has_risen = anon - self._level > _SHARE_BETWEEN_CENSUSES * (self._level - self._base)
        # By time as well, or a slow leak would hide behind the data that the child loaded first.
        is_time = now - self._looked_at > _SHARE_BETWEEN_CENSUSES * (self._looked_at - self._born_at)
        return has_risen or is_time

    def _take(self) -> None:
        census = self._recorder.guard("census", self._census.take, self._main_thread, False)
        if census is not None:
            census.pid = os.getpid()
            census.anon = self._level
            self._recorder.add(census)
