"""Marks files as in use by a run, so that another run leaves them alone."""

from __future__ import annotations

import contextlib
import os
import time

from leaklab.recording.open_file import OpenFile

# Seconds. Where there are no locks, an empty file that is younger belongs to a run that is starting.
_STARTING_SECONDS = 10


def lock_if_possible(file: OpenFile) -> None:
    """Mark a file that is known to be ours. Not every system or disk has locks."""
    with contextlib.suppress(ImportError, OSError):
        _lock(file)


def open_locked(path: str) -> OpenFile | None:
    """Open or make a file and mark it, or return None if another run has it.

    Workers start at the same moment, before any has written a header that would tell.
    """
    try:
        file = OpenFile(path, os.O_CREAT | os.O_EXCL)
        is_new = True
    except FileExistsError:
        file = OpenFile(path, os.O_CREAT)
        is_new = False
    try:
        _lock(file)
        is_ours = file.is_at(path)  # Whoever had the lock before may have moved the file aside.
    except BlockingIOError:
        is_ours = False
    except (ImportError, OSError):
        is_ours = is_new or not _was_just_made(file)
    if is_ours:
        return file
    file.close()
    return None


def _lock(file: OpenFile) -> None:
    """Mark a file until it is closed. Raise BlockingIOError if it is marked already."""
    import fcntl  # Windows has none.

    fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)


def _was_just_made(file: OpenFile) -> bool:
    status = os.fstat(file.fileno())
    return status.st_size == 0 and time.time() - status.st_mtime <= _STARTING_SECONDS
