"""Notices from outside that a young process is still starting: it loads libraries, or builds its first graph."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from leaklab.recording import records
from leaklab.supervisor.job_stacks import DumpedFrame
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.stalls.waits import wait_in_library
from leaklab.watcher.tensorflow.targets import BUILDING_FILES

# Seconds of age. What comes later is no part of the start.
_OLDEST_TO_LOAD = 180.0
_OLDEST_TO_BUILD = 1200.0

_SECONDS_BETWEEN_STACKS = 2.0  # Each reading starts a process.
_RUNS_OF_A_GRAPH = ("function", "session")  # As waits.
_LIBRARY = re.compile(rb"/\S+\.so\b")


class StartUp:
    """Writes an `importing` record, with the process's age, at each sign of its start."""

    def __init__(self, writer: TimedWriter, main_frames: Callable[[psutil.Process], list[DumpedFrame]]) -> None:
        self._writer = writer
        self._main_frames = main_frames
        self._libraries: dict[int, set[bytes]] = {}  # By pid.
        self._next_stack_at = 0.0
        self._has_run_a_graph = False

    def look_at(self, process: psutil.Process) -> None:
        age = time.time() - process.create_time()
        age_of_the_job = max(age, self._writer.now())
        is_starting = age_of_the_job <= _OLDEST_TO_LOAD and self._has_loaded_a_library(process.pid)
        if is_starting or (age_of_the_job <= _OLDEST_TO_BUILD and self._builds_its_first_graph(process)):
            self._writer.add(records.Importing(age=round(max(age, 0.0), 1)))

    def _has_loaded_a_library(self, pid: int) -> bool:
        try:
            libraries = set(_LIBRARY.findall(Path(f"/proc/{pid}/maps").read_bytes()))
        except OSError:
            return False
        earlier = self._libraries.get(pid)
        self._libraries[pid] = libraries
        if earlier is None:
            return _has_tensorflow(libraries)
        return bool(libraries - earlier)

    def _builds_its_first_graph(self, process: psutil.Process) -> bool:
        """Ops that are added after a graph has run may be a leak."""
        now = self._writer.now()
        is_due = now >= self._next_stack_at and not self._has_run_a_graph
        if not (is_due and _has_tensorflow(self._libraries.get(process.pid, set()))):
            return False
        self._next_stack_at = now + _SECONDS_BETWEEN_STACKS
        places = [(os.path.basename(frame.file), frame.function) for frame in self._main_frames(process)]
        if any(file in BUILDING_FILES for file, _ in places):
            return True
        self._has_run_a_graph = any(wait_in_library(*place) in _RUNS_OF_A_GRAPH for place in places)
        return False


def _has_tensorflow(libraries: set[bytes]) -> bool:
    return any(b"tensorflow" in library for library in libraries)
