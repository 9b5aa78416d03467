"""The file that a thinning writes, and leaves behind if it is killed."""

from __future__ import annotations

import contextlib
import errno
import os

from leaklab.recording import names
from leaklab.recording.open_file import OpenFile

_MOST_NAMES = 9  # They are tried in turn, since a file of the user's may have the first.


def create(recording: str) -> tuple[str, OpenFile]:
    """Make a new file beside the recording, and return its path and the file."""
    remove_leftovers(recording)
    for path in _paths(recording):
        with contextlib.suppress(FileExistsError):
            return path, OpenFile(path, os.O_CREAT | os.O_EXCL)
    raise OSError(errno.EEXIST, "other files have the names that a thinning could use")


def remove_leftovers(recording: str) -> None:
    """Delete what killed thinnings of this recording have left, and no other file of such a name."""
    for path in _paths(recording):
        with contextlib.suppress(OSError):
            if not os.path.islink(path) and names.is_recording(path):
                os.unlink(path)


def _paths(recording: str) -> list[str]:
    first = f"{recording}.thinning"
    return [first, *(f"{first}-{number}" for number in range(2, _MOST_NAMES + 1))]
