"""Notices from outside that a young process is still starting: it loads libraries, or has just loaded TensorFlow."""

from __future__ import annotations

import re
import time
from pathlib import Path

import psutil

from leaklab.recording import records
from leaklab.watcher.core.timed_writer import TimedWriter

_OLDEST_SECONDS = 180.0  # A library that is loaded later is no part of the start.
_LIBRARY = re.compile(rb"/\S+\.so\b")


class StartUp:
    """Writes an `importing` record, with the process's age, at each sign of its start."""

    def __init__(self, writer: TimedWriter) -> None:
        self._writer = writer
        self._libraries: dict[int, set[bytes]] = {}  # By pid.

    def look_at(self, process: psutil.Process) -> None:
        age = time.time() - process.create_time()
        if age > _OLDEST_SECONDS or self._writer.now() > _OLDEST_SECONDS:
            return
        try:
            libraries = set(_LIBRARY.findall(Path(f"/proc/{process.pid}/maps").read_bytes()))
        except OSError:
            return
        earlier = self._libraries.get(process.pid)
        self._libraries[process.pid] = libraries
        if earlier is None:
            is_starting = any(b"tensorflow" in library for library in libraries)
        else:
            is_starting = bool(libraries - earlier)
        if is_starting:
            self._writer.add(records.Importing(age=round(max(age, 0.0), 1)))
