"""Lets the parent ask for every thread's stack while a stuck thread holds the GIL."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys
from typing import Any

from leaklab.recording.descriptors import OwnFile
from leaklab.system.job_status import STACK_SIGNAL


class StackDump:
    """The signal and the descriptor are only on loan: the program may take either at any time."""

    def __init__(self, path: str) -> None:
        self._file: OwnFile | None = None
        if sys.platform == "linux" and signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL:
            with contextlib.suppress(OSError):
                self._file = OwnFile(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                faulthandler.register(STACK_SIGNAL, self._file.number, all_threads=True)

    def status(self) -> dict[str, Any]:
        """What the parent must know before it sends the signal."""
        if self._file is not None and signal.getsignal(STACK_SIGNAL) != signal.SIG_DFL:
            self._file = None
        if self._file is not None and self._file.status() is None:
            self._file = None
            faulthandler.unregister(STACK_SIGNAL)  # Otherwise stacks could land in a file of the program's.
        return {"answers": self._file is not None, "stacks": self._file and self._file.number}
