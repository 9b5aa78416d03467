"""Writes to the user's terminal, which may be closed or gone. That must never harm the job."""

from __future__ import annotations

import os
import sys

from leaklab.model.safe_text import printable

STDOUT = 1
STDERR = 2


def say(text: str) -> None:
    """Tell the user one thing, marked as coming from leaklab."""
    write_line(STDERR, printable(f"leaklab: {text}"))


def write_line(descriptor: int, text: str) -> bool:
    """Write past Python's buffers. Return False if nobody can have read it."""
    if descriptor == STDOUT:
        stream = sys.stdout
    else:
        stream = sys.stderr
    if stream is None:  # The shell has closed it, and the number may belong to another file by now.
        return False
    waiting = f"{text}\n".encode(stream.encoding or "utf-8", "backslashreplace")
    try:
        while waiting:
            written = os.write(descriptor, waiting)
            waiting = waiting[written:]
    except OSError:
        return False
    return True
