"""Lets the parent ask for every thread's stack while a stuck thread holds the GIL."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import signal
import sys

from leaklab.recording.descriptors import OwnFile
from leaklab.recording.records import Json
from leaklab.system.job_status import STACK_SIGNAL


class StackDump:
    """Has Python's fault handler write all stacks to a file when the parent sends its signal.

    The signal and the descriptor are only on loan: the program may take either at any time.
    """

    def __init__(self, path: str) -> None:
        self._file: OwnFile | None = None
        if sys.platform == "linux" and signal.getsignal(STACK_SIGNAL) == signal.SIG_DFL:
            with contextlib.suppress(OSError):
                self._file = OwnFile(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                faulthandler.register(STACK_SIGNAL, self._file.number, all_threads=True)

    def status(self) -> Json:
        """Return the fields of the job's status that the parent reads before it sends the signal."""
        self._give_up_if_taken()
        if self._file is None:
            return {"answers": False, "stacks": None}
        return {"answers": True, "stacks": self._file.number}

    def _give_up_if_taken(self) -> None:
        """Stop answering once the program has taken the signal or the descriptor."""
        if self._file is None:
            return
        if signal.getsignal(STACK_SIGNAL) != signal.SIG_DFL:
            self._file = None
        elif self._file.status() is None:
            self._file = None
            # Otherwise stacks could land in a file of the program's.
            faulthandler.unregister(STACK_SIGNAL)
