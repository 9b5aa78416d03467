"""Adds the records of one more process to a recording that another process has begun, and thins."""

from __future__ import annotations

import errno
import threading
import time
from collections.abc import Callable

from leaklab.recording import names
from leaklab.recording.limits import LARGEST_WRITTEN
from leaklab.recording.lines import decode, encode
from leaklab.recording.open_file import OpenFile, raise_if_the_programs
from leaklab.recording.records import Inside, Json
from leaklab.recording.writer import Writer

_LARGEST_SHARE = 0.9  # Of the largest recording. The rest is for its owner, who must be able to tell the ending.
# The header names the first process, so it is written just after that has started.
_LONGEST_WAIT_SECONDS = 1.0
_POLL_SECONDS = 0.01


class GuestWriter(Writer):
    """Wraps each record, so that a reader can tell whose it is. Threads may share it.

    `joined` is the line that introduces the process. Raises OSError if there is no recording at `path`.
    """

    def __init__(self, path: str, joined: Json) -> None:
        self.path = path
        self.failure = None
        self._id = joined["id"]
        self._lock = threading.RLock()  # A garbage collection can write a record in the middle of another.
        self._shared = OpenFile(path)
        self._first_line = b""
        if self._shared.is_plain():
            deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
            while not self._shared.size() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            self._first_line = self._shared.first_line()
        header = decode(self._first_line)
        if header is None or not names.starts_a_recording(self._first_line):
            self._shared.close()
            raise OSError(errno.ENOENT, "there is no recording")
        self._joined_at = round(max(time.time() - header["started"], 0), 4)
        self._append({**joined, "t": self._joined_at})

    def write(self, record: Json) -> None:
        now = round(self._joined_at + record["t"], 4)
        self._append({"r": Inside.TAG, "t": now, "id": self._id, "record": record})

    def thin_if_large(self, in_background: Callable[[Callable[[], None]], object]) -> None:
        """Leave that to the owner."""

    def close(self) -> None:
        with self._lock:
            self._shared.close()
            self.failure = self.failure or "it is closed"

    def _append(self, record: Json) -> None:
        """Write a line, and write it again if a thinned file has replaced this one.

        A thinning takes along all that was written before the replacement, so no line is lost.
        """
        line = b"\n" + encode(record)  # The newline ends any torn line before it.
        with self._lock:
            if self.failure:
                return
            try:
                is_open = self._shared.status() is not None  # The program may have closed it.
                if is_open:
                    self._write_if_there_is_room(line)
                if not (is_open and self._shared.is_at(self.path)) and self._follow_the_name():
                    self._write_if_there_is_room(line)
            except OSError as error:
                raise_if_the_programs(error)
                self.failure = error.strerror or str(error)

    def _write_if_there_is_room(self, line: bytes) -> None:
        if not self._shared.starts_with(self._first_line):
            raise OSError(errno.EEXIST, "another file has taken its place")
        if self._shared.size() + len(line) < _LARGEST_SHARE * LARGEST_WRITTEN:
            self._shared.write(line)

    def _follow_the_name(self) -> bool:
        """Take the file that now has the name, if it is this recording. One that was deleted or moved is kept."""
        if self._shared.status() is None:
            self._shared.close()  # First, since the new descriptor may get the same number.
        try:
            successor = OpenFile(self.path)
        except OSError as error:
            raise_if_the_programs(error)
            return False
        if not successor.starts_with(self._first_line):
            successor.close()
            return False
        self._shared.close()
        self._shared = successor
        return True
