"""Keeps hold of a recording from outside the job, so that it outlives a clean-up of its folder."""

from __future__ import annotations

import contextlib
import errno
import os

from leaklab.recording import names, scratch, writer
from leaklab.recording.lines import THINNED, Record, cut_short_note, decode, encode
from leaklab.recording.open_file import OpenFile

_THINNED_START = b'\n{"r":"%s"' % THINNED.encode()
_SAMPLE_START = b'\n{"r":"sample"'


def lock(file: OpenFile) -> None:
    """Marks a file as in use until it is closed. Raises BlockingIOError if it is so marked already."""
    import fcntl

    fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)


class NamedRecording:
    """One that is found by its name each time. On Windows, a file that is held could not be thinned."""

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.mishap: str | None = None  # What has happened to its name, such as "deleted".
        self.is_cut_short = False

    def poll(self) -> None:
        """The system lets nobody delete a file that the job has open."""

    def contents(self) -> bytes:
        with open(self.path, "rb") as file:
            return file.read()

    def append(self, record: Record) -> None:
        writer.append(self.path, record)

    def put_in_order(self, make_folders: bool) -> None:
        """Once nothing more is recorded."""
        scratch.remove_leftovers(self.path)


class HeldRecording(NamedRecording):
    """The open file survives deletion and renaming. A copy in memory survives what is written over it."""

    def __init__(self, path: str, file: OpenFile) -> None:
        super().__init__(path)
        self._file = file
        self._copy = bytearray()

    def poll(self) -> None:
        if self.is_cut_short:
            return
        try:
            is_in_place = self._file.is_at(self.path)  # First, so that a thinning's last line is read below.
            self._copy_from(len(self._copy))
            if not is_in_place and not self.is_cut_short:
                self._look_for_it()
        except OSError as error:
            if error.errno == errno.ESTALE:  # Another machine has deleted it from a shared disk.
                self._cut_short("deleted")

    def contents(self) -> bytes:
        self.poll()
        if not self.is_cut_short:
            with contextlib.suppress(OSError):
                self._copy_from(0)  # A writer whose disk is full changes the last lines.
        return bytes(self._copy)

    def append(self, record: Record) -> None:
        self.poll()
        line = b"\n" + encode(record)
        if self.is_cut_short and self._copy:
            self._copy += line
        elif self._copy:
            with contextlib.suppress(OSError):
                self._file.write(line)

    def put_in_order(self, make_folders: bool) -> None:
        """It may then have another `path`. Raises OSError if it can be written nowhere."""
        super().put_in_order(make_folders)
        contents = self.contents()
        if contents and (self.is_cut_short or not self._file.is_at(self.path)):
            if make_folders:
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(self.path), exist_ok=True)
            self.path = names.restore(contents, self.path)

    def _first_line(self) -> bytes:
        return bytes(self._copy[: self._copy.find(b"\n") + 1])

    def _copy_from(self, offset: int) -> None:
        more = self._file.read_from(offset)
        if self._copy:
            is_intact = self._file.starts_with(self._first_line())
        else:
            is_intact = not more or names.starts_a_recording(more)
        if is_intact:
            self._copy[offset:] = more
        else:
            self._cut_short("written over")

    def _look_for_it(self) -> None:
        was_thinned = self._was_thinned()
        if (was_thinned or not self._copy) and self._follow():
            return
        if not os.path.lexists(self.path):
            mishap = "moved" if os.fstat(self._file.fileno()).st_nlink else "deleted"
        else:
            mishap = "replaced"
        if was_thinned:  # The thinned file went before it could be opened.
            self._cut_short(mishap)
        self.mishap = self.mishap or mishap

    def _was_thinned(self) -> bool:
        """A thinning that failed at its very end leaves the same mark, but samples follow that."""
        return self._copy.rfind(_THINNED_START) > self._copy.rfind(_SAMPLE_START)

    def _follow(self) -> bool:
        """False unless the file that now has the name is the same recording."""
        if not names.is_recording(self.path):
            return False
        successor = OpenFile(self.path)
        if not successor.starts_with(self._first_line()):
            successor.close()
            return False
        with contextlib.suppress(ImportError, OSError):
            lock(successor)
        self._file.close()
        self._file = successor
        self._copy_from(0)
        return True

    def _cut_short(self, mishap: str) -> None:
        self.mishap, self.is_cut_short = mishap, True
        if self._copy:
            del self._copy[self._copy.rfind(b"\n") + 1 :]
            last_line = self._copy[self._copy.rfind(b"\n", 0, -1) + 1 :]
            time = (decode(bytes(last_line)) or {}).get("t", 0)
            self._copy += encode(cut_short_note(time, f"it was {mishap}"))
