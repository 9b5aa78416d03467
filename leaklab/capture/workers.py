"""Watches the workers of `multiprocessing` from inside, so that a leak in one is traced to its line."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from typing import Any, NamedTuple

from leaklab.capture import frames, sites
from leaklab.capture.background import Background
from leaklab.capture.patching import Function, Patches, Target
from leaklab.capture.recorder import Recorder
from leaklab.recording import writer
from leaklab.recording.redaction import Redactor
from leaklab.units import MB

_FIRST_LOOK = 4 * MB
_POLL_SECONDS = 0.2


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
    patches.wrap([Target("multiprocessing.process", "BaseProcess._bootstrap")], forked)
    patches.wrap([Target("multiprocessing.spawn", "get_preparation_data")], spawned)


class _StartsOnArrival:
    """Travels to a spawned worker among its preparation data, where `multiprocessing` ignores unknown keys."""

    def __init__(self, settings: _Settings) -> None:
        self._arguments = tuple(settings)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through `exec`, so that a worker on another Python, which has no leaklab, starts all the same.
        code = "try:\n from leaklab.capture.workers import _start\n _start(*arguments)\nexcept ImportError:\n pass"
        return exec, (code, {"arguments": self._arguments})


def _start(*settings: Any) -> None:
    with contextlib.suppress(RuntimeError):  # No thread to be had.
        Background(lambda: _watch(_Settings(*settings)))


def _watch(settings: _Settings) -> None:
    redactor = Redactor() if settings.redact else None
    recorder = Recorder(lambda record: writer.append(settings.path, record), redactor, settings.without)
    recorder.origin -= time.time() - settings.origin
    time.sleep(_POLL_SECONDS)
    recorder.guard("workers", _look_while_growing, recorder)


def _look_while_growing(recorder: Recorder) -> None:
    from leaklab.probes.heap.census import Census
    from leaklab.probes.process import ResidentMemory

    resident, census = ResidentMemory(), Census(recorder, {})
    base = level = resident.read().anon
    born = looked = time.monotonic()
    main = threading.main_thread().ident or 0
    while not sys.is_finalizing():
        time.sleep(_POLL_SECONDS)
        anon, now = resident.read().anon, time.monotonic()
        if anon - level < _FIRST_LOOK:
            continue
        if sites.is_importing(frames.stacks().get(main)):  # A spawned worker imports TensorFlow anew.
            base = level = anon
        # By time as well, or a slow leak would hide behind the data that the worker loaded first.
        elif anon - level > 0.3 * (level - base) or now - looked > 0.3 * (looked - born):
            level, looked = anon, now
            recorder.write("census", pid=os.getpid(), anon=anon, **census.take(main, deep=False))
