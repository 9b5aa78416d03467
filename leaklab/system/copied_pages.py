"""Counts the pages that a piece of work makes a forked process copy. Even reading a Python object writes to it."""

from __future__ import annotations

import mmap
import sys


class CopiedPages:
    """Adds up the page faults of the thread inside each `with` block. A first write to a shared page is one."""

    def __init__(self) -> None:
        self.are_counted = False
        self.bytes = 0
        self._faults_before = 0

    def __enter__(self) -> None:
        self._faults_before = self._faults()

    def __exit__(self, *_: object) -> None:
        self.bytes += (self._faults() - self._faults_before) * mmap.PAGESIZE

    def _faults(self) -> int:
        if sys.platform != "linux" or not self.are_counted:
            return 0
        import resource

        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
