"""Appends records to a file. A failure to write costs the recording and never the job."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import stat
import threading
from collections.abc import Callable

from leaklab.model.units import size
from leaklab.recording import names, scratch, thinning
from leaklab.recording.limits import LARGEST_WRITTEN
from leaklab.recording.lines import cut_short_note, encode
from leaklab.recording.open_file import OpenFile, raise_if_the_programs
from leaklab.recording.records import FORMAT, VERSION, Json, Note, Thinned, to_json

THIN_AFTER_BYTES = 4_000_000  # Written since the last thinning.

_BUFFER_BYTES = 1 << 16

# By path: the header of the recording that this process has written to there. A forked child
# inherits it.
_first_lines: dict[str, bytes] = {}


def append(path: str, record: Json) -> None:
    """Add one record from a process that does not own the file.

    The newline ends any torn line before it.
    """
    try:
        with OpenFile(path) as file:
            if _is_the_recording(file, path) and file.size() < LARGEST_WRITTEN:
                file.write(b"\n" + encode(record))
    except OSError as error:
        raise_if_the_programs(error)


def _is_the_recording(file: OpenFile, path: str) -> bool:
    """Whether the file has the header that this process first found, or wrote, at the path."""
    if path not in _first_lines and file.is_plain():
        line = file.first_line()
        if names.starts_a_recording(line):
            _first_lines[path] = line
    return path in _first_lines and file.starts_with(_first_lines[path])


def _not_the_recording() -> OSError:
    return OSError(errno.EEXIST, "another file has taken its place")


class Writer:
    """Writes one recording, and thins it when it has grown. Threads may share it.

    It moves an earlier recording aside, and writes into no other file that it finds at `path`.
    """

    def __init__(self, path: str, header: Json | None) -> None:
        """Without a header, it takes over a recording whose writer is gone."""
        self.path = path
        self.failure: str | None = None  # Why the recording could not go on.
        # If this is set, `close` writes a deleted recording anew, and calls it with the place.
        self.on_restored: Callable[[str], None] | None = None
        self._real_path = os.path.realpath(path)
        self._pid = os.getpid()
        self._first_line = encode({"format": FORMAT, "version": VERSION, **(header or {})})
        # A garbage collection can write a record in the middle of another.
        self._lock = threading.RLock()
        self._thinning = threading.Lock()
        self._file: OpenFile | None = None
        self._size = 0
        self._thinned_size = 0
        self._time = 0.0  # That of the latest record.
        try:
            if header is None:
                self._take_over()
            else:
                _first_lines[path] = self._first_line
                self._begin()
        except OSError as error:
            self._give_up(error)

    @property
    def is_large(self) -> bool:
        """Whether it is time to thin the recording."""
        return self._size - self._thinned_size > THIN_AFTER_BYTES

    def write(self, record: Json) -> None:
        """Append a record.

        If that fails, the recording ends with a note, and `failure` says why.
        """
        line = encode(record)
        with self._lock:
            if self._file is None or self.failure:
                return
            self._time = record.get("t", self._time)
            try:
                file = self._checked_file()
                if self._size + len(line) > LARGEST_WRITTEN:
                    raise OSError(errno.EFBIG, f"it has reached {size(LARGEST_WRITTEN)}, and cannot be thinned")
                self._size += len(line)
                file.write(line)
            except OSError as error:
                self._give_up(error)

    def notice_additions(self) -> None:
        """Learn how much other processes have written. An owner that writes itself learns that as it does."""
        with self._lock, contextlib.suppress(OSError):
            if self._file is not None and not self.failure:
                self._checked_file()

    def thin_if_large(self, in_background: Callable[[Callable[[], None]], object]) -> None:
        """Have `thin` run on a thread of its own if it is due, since a slow disk must not hold up the samples."""
        if self.is_large and not self._thinning.locked():
            with contextlib.suppress(RuntimeError):  # No thread is to be had.
                in_background(self.thin)

    def thin(self) -> None:
        """Replace the recording with a thinned copy.

        If that fails, the recording stays as it is, and the next try comes when it has grown as
        much again.
        """
        with self._thinning, contextlib.suppress(Exception):
            self._thinned_size = self._size
            old = self._file
            if old is None or self.failure or not old.is_at(self._real_path):
                return
            path, new = scratch.create(self._real_path)
            created = os.fstat(new.fileno())
            try:
                self._thin_into(old, new, path)
            finally:
                new.close()
                if os.path.lexists(path) and os.path.samestat(os.lstat(path), created):
                    os.unlink(path)

    def close(self) -> None:
        """Close the file.

        A recording that was deleted meanwhile is first written anew, if that was asked for.
        """
        with self._lock:
            try:
                if self._file is not None and os.getpid() == self._pid:
                    self._restore_if_lost(self._file)
            except OSError as error:
                raise_if_the_programs(error)
            finally:
                self._close_file()

    def _begin(self) -> None:
        """Open the file and write the header."""
        moved_to = None
        if names.is_recording(self.path):
            moved_to = names.move_aside(self.path)
        self._file = OpenFile(self.path, os.O_CREAT)
        if not self._file.is_plain():  # It is the null device: nothing is to be kept.
            self._close_file()
            return
        if self._file.size():
            raise _not_the_recording()
        self._size = self._file.write(self._first_line)
        if moved_to:
            self._note("earlier recording", f"The earlier recording was moved to {os.path.basename(moved_to)}.")

    def _take_over(self) -> None:
        with OpenFile(self.path) as file:
            if not _is_the_recording(file, self.path):
                raise _not_the_recording()
        self._first_line = _first_lines[self.path]
        self._reopen()

    def _note(self, name: str, text: str) -> None:
        self.write(to_json(Note(name, text, t=self._time)))

    def _checked_file(self) -> OpenFile:
        """Return the file, reopened if the program has closed it.

        Raises OSError if the program has overwritten it.
        """
        file = self._file
        if file is None:
            return self._reopen()
        status = file.status()
        if status is None:
            return self._reopen()
        if status.st_size != self._size:  # Child processes add to it too.
            if not file.starts_with(self._first_line):
                raise _not_the_recording()
            self._size = status.st_size
        return file

    def _reopen(self) -> OpenFile:
        if self._file is not None:
            self._file.close()  # First, since the new descriptor may get the same number.
        file = OpenFile(self._real_path)
        if not file.starts_with(self._first_line):
            file.close()
            raise _not_the_recording()
        self._size = file.size()
        self._file = file
        return file

    def _close_file(self) -> None:
        file = self._file
        self._file = None
        if file is not None:
            file.close()

    def _thin_into(self, old: OpenFile, new: OpenFile, new_path: str) -> None:
        """Fill the new file, and put it in the place of the old one unless either was tampered with."""
        with contextlib.suppress(OSError):  # Some network file systems have no modes.
            os.chmod(new_path, stat.S_IMODE(os.fstat(old.fileno()).st_mode))
        old.seek(0)
        reading = io.BufferedReader(old, _BUFFER_BYTES)
        writing = io.BufferedWriter(new, _BUFFER_BYTES)
        try:
            thinning.thin(reading, writing)
            copied = reading.tell()
        finally:
            reading.detach()  # Otherwise each buffer would close its file.
            writing.detach()
        os.fsync(new.fileno())  # Otherwise a machine that goes down may be left with an empty file.
        with self._lock:
            # Steps go on while the bulk is copied; only what they added meanwhile needs it.
            copied += new.write(old.read_from(copied))
            in_place = old.is_at(self._real_path) and new.is_at(new_path)
            if in_place and old.starts_with(self._first_line) and not self.failure:
                self._replace(old, new, new_path, copied)

    def _replace(self, old: OpenFile, new: OpenFile, new_path: str, copied: int) -> None:
        """Give the new file the name. Other processes add to the old one until then, and that is taken along."""
        mark = encode(to_json(Thinned(t=self._time)))
        late = b""
        with contextlib.suppress(OSError):
            old.write(mark)  # It tells the parent process, which holds the old file, to follow.
        if os.name == "nt":  # Windows cannot replace an open file.
            old.close()
        new.close()
        with contextlib.suppress(OSError):
            os.replace(new_path, self._real_path)
            late = old.read_from(copied).replace(mark, b"")
        try:
            self._reopen().write(late)
            self._size += len(late)
        except OSError as error:
            self._give_up(error)
        self._thinned_size = self._size

    def _restore_if_lost(self, file: OpenFile) -> None:
        if self.on_restored is None or file.is_at(self._real_path) or not file.starts_with(self._first_line):
            return
        self._note("restored", "The recording was deleted or moved while it was being made, and was written anew.")
        self.on_restored(names.restore(file.read_from(0), self._real_path))

    def _give_up(self, error: OSError) -> None:
        """Stop writing for good, and try to say why in the recording."""
        raise_if_the_programs(error)
        self.failure = error.strerror or str(error)
        try:
            if self._file is not None and self._file.starts_with(self._first_line):
                _end_with(self._file, encode(cut_short_note(self._time, self.failure)))
        except OSError as another:
            raise_if_the_programs(another)


def _end_with(file: OpenFile, note: bytes) -> None:
    """Cut off the last lines to make room for the note, so that the recording is not taken for a killed job's."""
    start = max(file.size() - _BUFFER_BYTES, 0)
    staying = file.read_from(start)[: -len(note)]
    if b"\n" in staying:
        file.cut_at(start + staying.rindex(b"\n") + 1)
        file.write(note)
