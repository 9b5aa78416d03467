"""Does for a command what the launcher does for a script: it begins the recording, and keeps it small."""

from __future__ import annotations

import os
import time

from leaklab.recording import records
from leaklab.recording.redaction import Redactor
from leaklab.recording.writer import Writer
from leaklab.supervisor.options import RunOptions
from leaklab.system.header import new_header
from leaklab.watcher.core.timed_writer import TimedWriter
from leaklab.watcher.cpython.hidden_thread import HiddenThread
from leaklab.watcher.probes.memory_limits import MemoryLimits


class StandIn:
    """Owns the recording of a job whose first process has no launcher in it. `writer` adds the supervisor's records."""

    def __init__(self, path: str, command: list[str], pid: int, options: RunOptions, writer: TimedWriter) -> None:
        output = options.output
        header = new_header("command", command, pid, output.limit)
        header.started = time.time() - writer.now()
        header.total_steps = output.total_steps
        header.without = sorted(options.without)
        del header.environment["python"]  # That is the supervisor's, and may not be the job's.
        first_line = records.to_json(header)
        if output.redact:
            first_line = Redactor().header(first_line)
        self._file = Writer(path, first_line)
        self._limits = MemoryLimits(writer, pid, os.environ, output.limit)

    def poll(self, children: int) -> None:
        """Do what is due. `children` is the memory of all processes but the first."""
        self._limits.poll(children)
        self._file.notice_additions()
        self._file.thin_if_large(HiddenThread)
