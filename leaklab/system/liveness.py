"""Tells whether the job that a recording is about still runs."""

from __future__ import annotations

import os
import platform
import sys
import time
from typing import TYPE_CHECKING

from leaklab.recording import machine, records

if TYPE_CHECKING:
    from leaklab.recording.contents import Recording

_FRESH_SECONDS = 5.0  # A live job writes a record more often than this.
_CLOCK_SLACK_SECONDS = 2  # The system gives a process's start time only roughly.


def is_running(recording: Recording) -> bool:
    """Whether the job still writes this recording. Where its process cannot be seen, the last record's age tells."""
    header = recording.header
    if recording.ends or header.mode == "mprof":
        return False
    if _is_from_this_machine(header) and header.mode != "attach" and _sees_processes():
        return header.pid == os.getpid() or is_alive(header)
    last_written = max((record.t for record in recording), default=0)
    return abs(time.time() - (header.started or 0) - last_written) < _FRESH_SECONDS


def is_alive(header: records.Header) -> bool:
    """Whether the process that a header names runs on this machine."""
    import psutil

    if header.pid is None or header.started is None or not _is_from_this_machine(header):
        return False
    try:
        process = psutil.Process(header.pid)
        # A process id can be used again, so the process must also be as old as the recording.
        is_old_enough = process.create_time() <= header.started + _CLOCK_SLACK_SECONDS
        return is_old_enough and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, OSError):
        return False


def _is_from_this_machine(header: records.Header) -> bool:
    if header.machine is not None:  # A redacted recording names no host.
        return header.machine == machine.mark(platform.node(), header.started)
    return header.host == platform.node()


def _sees_processes() -> bool:
    return sys.platform != "linux" or os.access("/proc/self", os.R_OK)
