"""Appends records to a file. A failure to write costs the recording and never the job."""

from __future__ import annotations

import contextlib
import os
import stat
import threading
from collections.abc import Callable
from os import fstat as _fstat  # These are bound here, out of reach of a program that mocks them.
from os import write as _write

from leaklab.recording import thinning
from leaklab.recording.lines import CUT_SHORT, FORMAT, VERSION, Record, encode
from leaklab.units import duration

THIN_AFTER_BYTES = 4_000_000

_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_BUFFER_BYTES = 1 << 16
_open = open


def append(path: str, record: Record) -> None:
    """Add one record from a process that does not own the file. The newline ends any torn line before it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, _APPEND)
        try:
            _write(descriptor, b"\n" + encode(record))
        finally:
            os.close(descriptor)


def scratch_of(path: str) -> str:
    """The file that a thinning writes, and leaves behind if it is killed."""
    return f"{os.path.realpath(path)}.thinning"


class Writer:
    def __init__(self, path: str, header: Record) -> None:
        self.path = path
        self.failure: str | None = None  # Why the recording could not go on.
        self._lock = threading.RLock()  # A garbage collection can write a record in the middle of another.
        self._thinning = threading.Lock()
        self._descriptor: int | None = None
        self._identity = (0, 0)
        self._size = self._thinned_size = 0
        try:
            self._open(os.O_CREAT | os.O_TRUNC)
        except OSError as error:
            self.failure = error.strerror
        self.write({"format": FORMAT, "version": VERSION, **header})

    @property
    def is_large(self) -> bool:
        return self._size - self._thinned_size > THIN_AFTER_BYTES

    def write(self, record: Record) -> None:
        line = encode(record)
        with self._lock:
            if self._descriptor is None:
                return
            try:
                if not self._still_ours():
                    self._open()
                while line:
                    line = line[_write(self._descriptor, line) :]
            except OSError as error:
                self._give_up(error, record.get("t", 0))

    def thin_if_large(self, in_background: Callable[[Callable[[], None]], object]) -> None:
        """On a thread of its own, since a slow disk must not hold up the samples."""
        if self.is_large and not self._thinning.locked():
            with contextlib.suppress(RuntimeError):
                in_background(self.thin)

    def thin(self) -> None:
        """If it fails, the recording stays as it is, and the next try comes when that has grown as much again."""
        scratch = scratch_of(self.path)
        with self._thinning:
            self._thinned_size = self._size
            try:
                self._thin_into(scratch)
            except Exception:
                with contextlib.suppress(OSError):
                    os.unlink(scratch)

    def close(self) -> None:
        with self._lock:
            if self._descriptor is not None and self._still_ours():
                with contextlib.suppress(OSError):
                    os.close(self._descriptor)
            self._descriptor = None

    def _open(self, flags: int = 0) -> None:
        self._descriptor = os.open(self.path, _APPEND | flags, 0o666)
        status = _fstat(self._descriptor)
        self._identity, self._size = (status.st_dev, status.st_ino), status.st_size

    def _still_ours(self) -> bool:
        """A program may close every descriptor, and then get the same number for a file of its own."""
        try:
            status = _fstat(-1 if self._descriptor is None else self._descriptor)
        except OSError:
            return False
        self._size = status.st_size  # Worker processes add to it too.
        return (status.st_dev, status.st_ino) == self._identity

    def _thin_into(self, scratch: str) -> None:
        with _open(self.path, "rb", _BUFFER_BYTES) as old, _open(scratch, "wb", _BUFFER_BYTES) as new:
            status = _fstat(old.fileno())
            if (status.st_dev, status.st_ino) != self._identity:
                raise OSError("another file has taken the recording's name")
            with contextlib.suppress(OSError):  # Some network file systems have no modes.
                os.chmod(scratch, stat.S_IMODE(status.st_mode))
            thinning.thin(old, new)
            new.flush()
            os.fsync(new.fileno())  # Otherwise a machine that goes down may be left with an empty file.
            with self._lock:  # Steps go on while the bulk is copied; only what they added meanwhile needs it.
                if self._descriptor is None:
                    raise OSError("the recording was closed")
                new.write(old.read())
                for file in (old, new, self):  # Windows cannot replace an open file.
                    file.close()
                try:
                    os.replace(scratch, os.path.realpath(self.path))
                finally:
                    self._reopen()

    def _reopen(self) -> None:
        try:
            self._open()
        except OSError as error:
            self.failure = error.strerror
        self._thinned_size = self._size

    def _give_up(self, error: OSError, time: float) -> None:
        """The last lines make room for a note, so that the recording is not taken for that of a killed job."""
        self.failure = error.strerror or str(error)
        text = f"The recording could not be written after {duration(time)} ({self.failure}); the rest was not seen."
        note = encode({"r": "note", "t": time, "id": CUT_SHORT, "text": text})
        self.close()
        with contextlib.suppress(OSError), _open(self.path, "r+b", 0) as file:
            size = _fstat(file.fileno()).st_size
            start = file.seek(max(size - _BUFFER_BYTES, 0))
            if (kept := file.read(max(size - start - len(note), 0)).rfind(b"\n") + 1) > 0:
                file.seek(start + kept)
                file.write(note)
                file.truncate()
