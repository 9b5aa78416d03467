"""The file that a thinning writes, and leaves behind if it is killed."""

from __future__ import annotations

import contextlib
import errno
import os

from leaklab.recording import names
from leaklab.recording.open_file import OpenFile

_MOST_NAMES = 9


def create(recording: str) -> tuple[str, OpenFile]:
    """A new file beside the recording, and its path."""
    remove_leftovers(recording)
    for path in _paths(recording):
        with contextlib.suppress(FileExistsError):
            return path, OpenFile(path, os.O_CREAT | os.O_EXCL)
    raise OSError(errno.EEXIST, "other files have the names that a thinning could use")


def remove_leftovers(recording: str) -> None:
    for path in _paths(recording):
        with contextlib.suppress(OSError):
            if not os.path.islink(path) and names.is_recording(path):
                os.unlink(path)


def _paths(recording: str) -> list[str]:
    first = f"{recording}.thinning"
    return [first, *(f"{first}-{number}" for number in range(2, _MOST_NAMES + 1))]
