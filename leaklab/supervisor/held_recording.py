"""Keeps hold of a recording from outside the job, so that it outlives a clean-up of its folder."""

from __future__ import annotations

import contextlib
import errno
import os
import threading

from leaklab.recording import names, records, scratch, writer
from leaklab.recording.lines import cut_short_note, decode, encode
from leaklab.recording.open_file import OpenFile
from leaklab.supervisor import file_locks

_THINNED_START = b'\n{"r":"%s"' % records.Thinned.TAG.encode()
_SAMPLE_START = b'\n{"r":"%s"' % records.Sample.TAG.encode()


class NamedRecording:
    """A recording that is found by its name each time.

    It serves on Windows, where a file that is held open could not be thinned.
    """

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.mishap: str | None = None  # What has happened to its name, such as "deleted".
        self.is_cut_short = False  # What the job writes from now on is lost.

    def poll(self) -> None:
        """Notice what has happened to the file. Windows lets nobody delete one that the job has open."""

    def contents(self) -> bytes:
        """Return all that has been recorded so far."""
        with open(self.path, "rb") as file:
            return file.read()

    def append(self, record: records.Json) -> None:
        writer.append(self.path, record)

    def put_in_order(self, make_folders: bool) -> None:
        """Tidy up, once nothing more is recorded."""
        scratch.remove_leftovers(self.path)


class HeldRecording(NamedRecording):
    """A recording that is kept open, and copied into memory.

    The open file survives deletion and renaming, and the copy survives what is written over it.
    """

    def __init__(self, path: str, file: OpenFile) -> None:
        super().__init__(path)
        self._file = file
        self._copy = bytearray()
        self._lock = threading.RLock()  # The job is measured on a thread of its own.

    def poll(self) -> None:
        with self._lock:
            self._catch_up()

    def _catch_up(self) -> None:
        if self.is_cut_short:
            return
        try:
            # This comes first, so that a thinning's last line is read below.
            is_in_place = self._file.is_at(self.path)
            self._copy_from(len(self._copy))
            if not is_in_place and not self.is_cut_short:
                self._find_out_what_happened()
        except OSError as error:
            if error.errno == errno.ESTALE:  # Another machine has deleted it from a shared disk.
                self._cut_short("deleted")

    def contents(self) -> bytes:
        with self._lock:
            self._catch_up()
            if not self.is_cut_short:
                with contextlib.suppress(OSError):
                    self._copy_from(0)  # A writer whose disk is full changes the last lines.
            return bytes(self._copy)

    def append(self, record: records.Json) -> None:
        line = b"\n" + encode(record)  # The newline ends any torn line before it.
        with self._lock:
            self._catch_up()
            if not self._copy:  # Without a header, it would be no recording.
                return
            if self.is_cut_short:
                self._copy += line
            else:
                with contextlib.suppress(OSError):
                    self._file.write(line)

    def put_in_order(self, make_folders: bool) -> None:
        """Write the recording anew if it has lost its name. It may then have another `path`.

        Raises OSError if it can be written nowhere.
        """
        super().put_in_order(make_folders)
        contents = self.contents()
        if not contents:
            return
        if not self.is_cut_short and self._file.is_at(self.path):
            return
        if make_folders:
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(self.path), exist_ok=True)
        self.path = names.restore(contents, self.path)

    def _first_line(self) -> bytes:
        return bytes(self._copy[: self._copy.find(b"\n") + 1])

    def _copy_from(self, offset: int) -> None:
        """Bring the copy up to date from there on, unless the file now holds something else."""
        more = self._file.read_from(offset)
        if self._copy:
            is_intact = self._file.starts_with(self._first_line())
        else:
            is_intact = not more or names.starts_a_recording(more)
        if is_intact:
            self._copy[offset:] = more
        else:
            self._cut_short("written over")

    def _find_out_what_happened(self) -> None:
        """Deal with a name that no longer leads to the open file. A thinning is the harmless cause."""
        was_thinned = self._was_thinned()
        may_have_a_successor = was_thinned or not self._copy
        if may_have_a_successor and self._switch_to_successor():
            return
        if os.path.lexists(self.path):
            mishap = "replaced"
        elif os.fstat(self._file.fileno()).st_nlink:
            mishap = "moved"
        else:
            mishap = "deleted"
        if was_thinned:  # The thinned file went before it could be opened.
            self._cut_short(mishap)
        self.mishap = self.mishap or mishap

    def _was_thinned(self) -> bool:
        """Whether a thinned file has replaced this one.

        A thinning that failed at its very end leaves the same mark, but samples follow that.
        """
        return self._copy.rfind(_THINNED_START) > self._copy.rfind(_SAMPLE_START)

    def _switch_to_successor(self) -> bool:
        """Hold the file that now has the name. Return False if it is not the same recording."""
        if not names.is_recording(self.path):
            return False
        successor = OpenFile(self.path)
        if not successor.starts_with(self._first_line()):
            successor.close()
            return False
        file_locks.lock_if_possible(successor)
        self._file.close()
        self._file = successor
        self._copy_from(0)
        return True

    def _cut_short(self, mishap: str) -> None:
        """End the copy with a note that says why it goes no further."""
        self.mishap = mishap
        self.is_cut_short = True
        if not self._copy:
            return
        end_of_whole_lines = self._copy.rfind(b"\n") + 1
        del self._copy[end_of_whole_lines:]
        self._copy += encode(cut_short_note(self._time_of_last_line(), f"it was {mishap}"))

    def _time_of_last_line(self) -> float:
        start = self._copy.rfind(b"\n", 0, -1) + 1
        record = decode(bytes(self._copy[start:]))
        if record is None:
            return 0
        time: float = record.get("t", 0)
        return time
