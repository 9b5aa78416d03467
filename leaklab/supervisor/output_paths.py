"""Chooses the files that a new run writes to, so that it writes over no other job's."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence

from leaklab.model.errors import LeaklabError
from leaklab.recording import names
from leaklab.recording.open_file import OpenFile
from leaklab.recording.reader import read_header
from leaklab.report import saving
from leaklab.supervisor import destinations, file_locks
from leaklab.supervisor.held_recording import HeldRecording, NamedRecording
from leaklab.supervisor.options import OutputOptions


class Reservation:
    """The paths that a run will use. Other runs keep off them while this object lives.

    `wanted` is the path given to `-o`, and `inputs` are the files that the command reads.
    """

    def __init__(
        self,
        wanted: str | None,
        output: OutputOptions,
        program: str,
        worker: str | None,
        inputs: Sequence[str] = (),
    ) -> None:
        self._worker = worker
        self._shown = output.shown
        self._locked_results: list[OpenFile] = []
        self.remarks: list[str] = []  # What the user must be told about the paths.

        wanted = _with_worker(wanted, worker)
        self.json = _with_worker(output.json, worker)
        self.html = _with_worker(output.html, worker)
        _check(wanted, dataclasses.replace(output, json=self.json, html=self.html), inputs)

        default = _default_name(program, worker)
        try:
            self.recording_name, self.recording = self._reserve_recording(wanted, default)
        except OSError as error:  # An unwritable folder must not cost the job.
            complaint = self._cannot_record(wanted, error)
            self.recording_name, self.recording = self._record_elsewhere(default, complaint, output)

        if worker:
            is_shared = bool(wanted) and self.recording_name != wanted
            self.json = self._reserve_result("--json", self.json, saving.RESULT, is_shared)
            self.html = self._reserve_result("--html", self.html, saving.PAGE, is_shared)

    def _reserve_recording(self, wanted: str | None, default: str) -> tuple[str, NamedRecording]:
        """Return the recording's name, and the recording."""
        _check_room(os.path.dirname(os.path.abspath(wanted or default)))
        if wanted:
            return self._claim(wanted)
        return _create(default)

    def _cannot_record(self, wanted: str | None, error: OSError) -> str:
        if wanted:
            return f"cannot record in {self._shown(wanted)} ({error.strerror})"
        return f"cannot record in the working folder ({error.strerror})"

    def _record_elsewhere(self, default: str, complaint: str, output: OutputOptions) -> tuple[str, NamedRecording]:
        """Fall back on the temporary folder, and failing that on no recording at all."""
        try:
            path, recording = _create(os.path.join(tempfile.gettempdir(), default))
        except OSError:
            self.remarks.append(f"{complaint}, nor in a temporary folder; the program runs unrecorded")
            return os.devnull, NamedRecording(os.devnull)
        where = self._shown(path)
        if output.redact:
            where += " in the temporary folder"
        self.remarks.append(f"{complaint}; recording to {where} instead")
        return path, recording

    def _claim(self, wanted: str) -> tuple[str, NamedRecording]:
        """Take the wanted name, or the first one like it that no other run has."""
        paths = _alternatives(wanted, self._worker)
        file = None
        while file is None:
            path = next(paths)
            if _is_free(path, self._worker):
                file = self._open_empty(path)
        if path != wanted:
            owner = "a run that goes on"
            if self._worker:
                owner = "another worker"
            instead = f"recording to {self._shown(path)} instead"
            self.remarks.append(f"{self._shown(wanted)} belongs to {owner}; {instead}")
        return path, _hold(path, file)

    def _open_empty(self, path: str) -> OpenFile | None:
        """Lock a file, moving an earlier recording aside. Return None if another run has it."""
        file = file_locks.open_locked(path)
        if file is None or not file.size():
            return file
        if os.name == "nt":  # Windows cannot rename an open file.
            file.close()
        with file:
            aside = names.move_aside(path)
        if not os.path.islink(path):
            aside = os.path.join(os.path.dirname(path), os.path.basename(aside))
        moved = f"was moved to {self._shown(aside)}"
        self.remarks.append(f"the earlier recording {self._shown(path)} {moved}")
        return file_locks.open_locked(path)

    def _reserve_result(self, option: str, wanted: str | None, kind: saving.FileKind, is_shared: bool) -> str | None:
        """Return the path for a worker's JSON or page.

        `is_shared` says that another worker has the wanted recording, and so the wanted results too.
        """
        if not wanted or saving.is_stream(wanted):
            return wanted
        paths = _alternatives(wanted, self._worker)
        if is_shared and str(self._worker) not in wanted:
            next(paths)  # That is the wanted one.
        chosen = wanted
        with contextlib.suppress(OSError):
            chosen = self._lock_first_free(paths, kind)
        if chosen != wanted:
            why = f"since other workers may write {self._shown(wanted)}"
            self.remarks.append(f"{option} goes to {self._shown(chosen)}, {why}")
        return chosen

    def _lock_first_free(self, paths: Iterator[str], kind: saving.FileKind) -> str:
        file = None
        while file is None:
            path = next(paths)
            if saving.may_write(path, kind):
                file = file_locks.open_locked(path)
        self._locked_results.append(file)
        return path


def _with_worker(path: str | None, worker: str | None) -> str | None:
    """Fill in `{worker}`, which lets workers that share one command have files of their own."""
    if path is None:
        return None
    return path.replace("{worker}", worker or "main")


def _check(wanted: str | None, output: OutputOptions, inputs: Sequence[str]) -> None:
    other_files = [path for path in (*inputs, wanted) if path]
    destinations.check_results(output, other_files)
    if wanted:
        destinations.check_recording(wanted, inputs)


def _default_name(program: str, worker: str | None) -> str:
    parts = (program, time.strftime("%Y%m%d-%H%M%S"), worker)
    return "-".join(part for part in parts if part) + ".leaklab"


def _check_room(folder: str) -> None:
    """Raise if the disk is full, since it would still let an empty file be made."""
    usage = shutil.disk_usage(folder)
    has_a_size = usage.total > 0  # A bucket that is mounted as a folder has none.
    if has_a_size and not usage.free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _create(wanted: str) -> tuple[str, NamedRecording]:
    """Make a new recording under the wanted name, or the first one like it that nothing has."""
    path = names.create_first_free(names.alternatives(wanted))
    file = OpenFile(path)
    file_locks.lock_if_possible(file)
    return path, _hold(path, file)


def _hold(path: str, file: OpenFile) -> NamedRecording:
    if os.name == "nt":
        file.close()
        return NamedRecording(path)
    return HeldRecording(path, file)


def _alternatives(path: str, worker: str | None) -> Iterator[str]:
    """Yield the path, then one with the worker's name, and then numbered ones without end."""
    if worker:
        yield path
        stem, suffix = os.path.splitext(path)
        path = f"{stem}-{worker}{suffix}"
    yield from names.alternatives(path)


def _is_free(path: str, worker: str | None) -> bool:
    """Whether what is in the file lets a run take its name. Some file systems have no locks."""
    try:
        if destinations.holds_something_else(path):
            return False
        header = read_header(path)
    except (FileNotFoundError, LeaklabError):
        return True
    if worker is not None and header.worker not in (None, worker):
        return False
    from leaklab.system.liveness import is_alive

    return not (header.mode in ("run", "command") and is_alive(header))
