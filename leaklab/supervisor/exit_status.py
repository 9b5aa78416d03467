"""Learns the exit status of a process that is not our child, where the system tells it."""

from __future__ import annotations

import contextlib
import os
import struct

from leaklab.watcher.probes.child_processes import zombie_status

# PIDFD_GET_INFO with PIDFD_INFO_EXIT, from Linux 6.15 on. The status is the last field of the answer.
_GET_INFO, _WANT_EXIT, _INFO = 0xC040FF0B, 1 << 3, struct.Struct("Q52xi")


class Exit:
    """Make it while the process lives."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._descriptor: int | None = None
        with contextlib.suppress(OSError, AttributeError):
            self._descriptor = os.pidfd_open(pid)

    def status(self) -> int | None:
        """As `Popen.returncode`, once the process has ended."""
        status = zombie_status(self._pid)
        if status is None and self._descriptor is not None:
            import fcntl

            with contextlib.suppress(OSError, ValueError):
                told, raw = _INFO.unpack(fcntl.ioctl(self._descriptor, _GET_INFO, _INFO.pack(_WANT_EXIT, 0)))
                return os.waitstatus_to_exitcode(raw) if told & _WANT_EXIT else None
        return status
