"""Chooses the files that a new run writes to, so that it writes over no other job's."""

from __future__ import annotations

import argparse
import contextlib
import errno
import itertools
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
from leaklab.supervisor import held_recording, outputs


class Reservation:
    """Sets `output`, `json` and `html` of the options to the paths to use, and keeps other runs off them."""

    def __init__(self, options: argparse.Namespace, program: str, worker: str | None, inputs: Sequence[str] = ()):
        self.remarks: list[str] = []  # What the user must be told about the paths.
        self._options, self._worker = options, worker
        self._locked_results: list[OpenFile] = []
        # Every worker of a job is started with the same command, so `{worker}` lets each have files of its own.
        for name in ("output", "json", "html"):
            if path := getattr(options, name):
                setattr(options, name, path.replace("{worker}", worker or "main"))
        wanted = options.output
        outputs.check_destinations(options, filter(None, (*inputs, wanted)))
        if wanted:
            _check_output(wanted, inputs)
        self.recording = self._reserve_recording(program)
        if worker:
            is_shared = bool(wanted) and options.output != wanted
            for name, kind in outputs.KINDS.items():
                self._reserve_result(name, kind, is_shared)

    def _shown(self, path: str) -> str:
        return os.path.basename(path) if self._options.redact else path

    def _reserve_recording(self, program: str) -> held_recording.NamedRecording:
        wanted = self._options.output
        default = "-".join(filter(None, (program, time.strftime("%Y%m%d-%H%M%S"), self._worker))) + ".leaklab"
        try:
            _check_room(os.path.dirname(os.path.abspath(wanted or default)))
            return self._claim(wanted) if wanted else self._create(default)
        except OSError as error:  # An unwritable folder must not cost the job.
            complaint = f"cannot record in {self._shown(wanted) if wanted else 'the working folder'} ({error.strerror})"
        try:
            recording = self._create(os.path.join(tempfile.gettempdir(), default))
        except OSError:
            self.remarks.append(f"{complaint}, nor in a temporary folder; the program runs unrecorded")
            self._options.output = os.devnull
            return held_recording.NamedRecording(os.devnull)
        where = " in the temporary folder" if self._options.redact else ""
        self.remarks.append(f"{complaint}; recording to {self._shown(self._options.output)}{where} instead")
        return recording

    def _create(self, wanted: str) -> held_recording.NamedRecording:
        path = names.create_first_free(names.alternatives(wanted))
        file = OpenFile(path)
        with contextlib.suppress(ImportError, OSError):
            held_recording.lock(file)
        return self._hold(path, file)

    def _claim(self, wanted: str) -> held_recording.NamedRecording:
        for path in _alternatives(wanted, self._worker):
            if _is_free(path, self._worker) and (file := self._locked_and_empty(path)):
                break
        if path != wanted:
            other = "another worker" if self._worker else "a run that goes on"
            self.remarks.append(f"{self._shown(wanted)} belongs to {other}; recording to {self._shown(path)} instead")
        assert file is not None
        return self._hold(path, file)

    def _locked_and_empty(self, path: str) -> OpenFile | None:
        file = _locked(path)
        if file is None or not file.size():
            return file
        if os.name == "nt":  # Windows cannot rename an open file.
            file.close()
        with file:
            aside = names.move_aside(path)
        if not os.path.islink(path):
            aside = os.path.join(os.path.dirname(path), os.path.basename(aside))
        self.remarks.append(f"the earlier recording {self._shown(path)} was moved to {self._shown(aside)}")
        return _locked(path)

    def _hold(self, path: str, file: OpenFile) -> held_recording.NamedRecording:
        self._options.output = path
        if os.name == "nt":
            file.close()
            return held_recording.NamedRecording(path)
        return held_recording.HeldRecording(path, file)

    def _reserve_result(self, name: str, kind: saving.Kind, is_shared: bool) -> None:
        wanted = getattr(self._options, name)
        if not wanted or saving.is_stream(wanted):
            return
        skipped = is_shared and str(self._worker) not in wanted
        with contextlib.suppress(OSError):
            for path in itertools.islice(_alternatives(wanted, self._worker), skipped, None):
                if saving.may_write(path, kind) and (file := _locked(path)):
                    self._locked_results.append(file)
                    break
            if path != wanted:
                setattr(self._options, name, path)
                why = f"since other workers may write {self._shown(wanted)}"
                self.remarks.append(f"--{name} goes to {self._shown(path)}, {why}")


def _check_output(wanted: str, inputs: Sequence[str]) -> None:
    if os.path.isdir(wanted):
        raise LeaklabError(f"-o needs a file name, and {wanted} is a folder")
    if not os.path.exists(wanted):
        return
    if not os.path.isfile(wanted) or saving.is_stream(wanted):
        raise LeaklabError(f"-o needs a plain file that can be read back, and {wanted} is none")
    with contextlib.suppress(OSError):  # One that cannot be read cannot be recorded in either, which is told later.
        if _holds_something_else(wanted) or any(outputs.is_same_file(wanted, path) for path in inputs):
            raise LeaklabError(f"-o would write over {wanted}, which is not a leaklab recording")


def _check_room(folder: str) -> None:
    """A full disk still lets an empty file be made. A bucket that is mounted as a folder has no size at all."""
    usage = shutil.disk_usage(folder)
    if usage.total and not usage.free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _alternatives(path: str, worker: str | None) -> Iterator[str]:
    if worker:
        yield path
        stem, suffix = os.path.splitext(path)
        path = f"{stem}-{worker}{suffix}"
    yield from names.alternatives(path)


def _holds_something_else(path: str) -> bool:
    if not os.path.isfile(path):
        return os.path.exists(path)
    return os.path.getsize(path) > 0 and not names.is_recording(path)


def _is_free(path: str, worker: str | None) -> bool:
    try:
        if _holds_something_else(path):
            return False
        header = read_header(path)
    except (FileNotFoundError, LeaklabError):
        return True
    from leaklab.system.liveness import is_alive

    # Some file systems have no locks, so the header has a say too.
    others = None not in (worker, header.worker) and header.worker != worker
    return not others and not (header.mode == "run" and is_alive(header))


def _locked(path: str) -> OpenFile | None:
    """None if another run has it. Workers start at the same moment, before any has written a header."""
    try:
        file, is_new = OpenFile(path, os.O_CREAT | os.O_EXCL), True
    except FileExistsError:
        file, is_new = OpenFile(path, os.O_CREAT), False
    try:
        held_recording.lock(file)
        is_ours = file.is_at(path)  # Whoever had the lock before may have moved the file aside.
    except BlockingIOError:
        is_ours = False
    except (ImportError, OSError):  # Where there are no locks, a file that has just been made is another's.
        status = os.fstat(file.fileno())
        is_ours = is_new or status.st_size > 0 or time.time() - status.st_mtime > 10
    if is_ours:
        return file
    file.close()
    return None
