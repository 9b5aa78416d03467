"""Tells recordings from other files, and finds names for new files so that none replaces an older one."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator

from leaklab.recording.records import FORMAT

_RECORDING_START = re.compile(rb'(\xef\xbb\xbf)?\{"format": ?"%s"' % FORMAT.encode())
START_BYTES = 60  # Enough to tell a recording from any other file.


def starts_a_recording(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a recording."""
    return _RECORDING_START.match(start) is not None


def is_recording(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return starts_a_recording(file.read(START_BYTES))


def alternatives(path: str) -> Iterator[str]:
    """Yield run.json, run-2.json, run-3.json and so on."""
    stem, suffix = os.path.splitext(path)
    yield path
    for number in itertools.count(2):
        yield f"{stem}-{number}{suffix}"


def create_first_free(paths: Iterable[str]) -> str:
    """Make an empty file under the first of endless names that nothing has, not even a link, and return that name."""
    for path in paths:
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))
            break
    return path


def move_aside(path: str) -> str:
    """Give an earlier recording the name NAME.1, or NAME.2 and so on.

    A link to it stays, for the next one.
    """
    real = os.path.realpath(path)
    aside = create_first_free(f"{real}.{number}" for number in itertools.count(1))
    try:
        os.replace(real, aside)
    except OSError:  # A file that is mounted into a container cannot be renamed.
        _copy_and_empty(real, aside)
    return aside


def _copy_and_empty(path: str, copy: str) -> None:
    import shutil  # Here, since few jobs need it and each would pay for its import.

    try:
        shutil.copy2(path, copy)
        os.truncate(path, 0)
    except OSError:
        os.unlink(copy)
        raise


def restore(contents: bytes, path: str) -> str:
    """Write a recording that has lost its name: there if that is free, else beside it or in the temporary folder."""
    try:
        return _write_new(contents, path)
    except OSError:
        import tempfile  # As with shutil above.

        return _write_new(contents, os.path.join(tempfile.gettempdir(), os.path.basename(path)))


def _write_new(contents: bytes, wanted: str) -> str:
    """Write a file under the wanted name or the next that is free, and leave none behind if that fails."""
    path = create_first_free(alternatives(wanted))
    try:
        with open(path, "wb") as file:
            file.write(contents)
    except OSError:
        os.unlink(path)
        raise
    return path
