"""A file whose size is the number of the job's Python processes, so that each can learn that with one cheap call."""

from __future__ import annotations

import os


def publish(path: str, pythons: int) -> None:
    os.truncate(path, pythons)


def read(path: str) -> int | None:
    """Return None once the job is over, and the file gone. A process that has become another user's gets 0."""
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno is None:  # The program's own signal handler raised it.
            raise
        return 0
