"""A file to which any process of the job adds a line, to tell the supervisor what it must act on."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from leaklab.recording.lines import decode, encode

STALLED = "stalled"
WAITS_OUTSIDE = "waits outside"  # It has stalled, and may only be waiting for its input.
LONG_VALIDATION = "long validation"  # The note of this name is to be shown at once.
GROWS = "grows"  # Its memory has grown beyond what a start explains.
STEPS_DONE = "steps done"  # It has made the steps that `--steps` asks for.
UNWOUND = "unwound"  # After that, its `finally` blocks and exit handlers have run.


class Letter(NamedTuple):
    pid: int
    news: str
    steps: int = 0  # With a stall, only those that are surely steps.


def post(path: str, letter: Letter) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, encode(letter._asdict()))
        finally:
            os.close(descriptor)


class Mailbox:
    """The supervisor's end."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._bytes_read = 0

    def new_letters(self) -> list[Letter]:
        if os.path.getsize(self._path) <= self._bytes_read:
            return []
        with open(self._path, "rb") as file:
            file.seek(self._bytes_read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, lines))
        return [Letter(**fields) for fields in map(decode, lines) if fields]
