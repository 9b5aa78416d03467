"""Ties the life of the job's first process to that of the supervisor."""

from __future__ import annotations

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1  # From Linux's prctl.h.


def die_with(parent: int) -> None:
    """Have `kill -9` on the process that the user started end the job, as it would without leaklab.

    It is called between the fork and the exec, and outlasts that.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:  # It died before that call.
            os.kill(os.getpid(), signal.SIGKILL)
