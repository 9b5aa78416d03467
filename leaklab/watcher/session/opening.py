"""What a recording says about the job's surroundings: the header, what is switched off, and the libraries' versions."""

from __future__ import annotations

import os
import sys
import time

from leaklab.recording import records
from leaklab.recording.redaction import Redactor
from leaklab.recording.writer import Writer
from leaklab.system import switches
from leaklab.system.header import library_versions, new_header
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.session.options import Options
from leaklab.watcher.tensorflow import targets


def open_recording(path: str, options: Options, also_without: frozenset[str]) -> tuple[Writer, Recorder]:
    """Create the file, and write its header and the notes on what is switched off."""
    unchecked = switches.unchecked_on_this_python()
    without = options.without | also_without | unchecked
    header = new_header(options.mode, options.command, os.getpid(), options.limit)
    header.total_steps = options.total_steps
    header.without = sorted(without | options.unfit)
    first_line = records.to_json(header)
    redactor = None
    if options.redact:
        redactor = Redactor()
        first_line = redactor.header(first_line)
    writer = options.new_writer(path, first_line)
    recorder = Recorder(writer.write, redactor, header.without)
    if options.mode == "run":
        recorder.origin -= time.time() - (header.started or 0)  # Other processes go by the header's time.
        recorder.leave_out("workers")  # Each has a whole watcher of its own.
    if unchecked == switches.UNSAFE:
        recorder.note(
            "python", f"leaklab has not been checked on this Python ({_this_python()}), and keeps to its safe level."
        )
    elif unchecked:
        recorder.note("python", f"Some probes have not been checked on this Python ({_this_python()}), and stay off.")
    if without:
        recorder.note("without", f"These probes were switched off: {', '.join(sorted(without))}.")
    return writer, recorder


def _this_python() -> str:
    name = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
    if switches.is_free_threaded():
        return f"{name} without the GIL"
    return name


class Libraries:
    """Follows the program's imports of TensorFlow and Keras."""

    MODULES = ("tensorflow", "keras", "tf_keras")

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._versions: dict[str, str] = {}

    def notice_import(self) -> None:
        """Record the versions if they are news, and switch off the probes that this TensorFlow has no hook for."""
        versions = library_versions()
        if versions == self._versions:
            return
        if "tensorflow" in versions and "tensorflow" not in self._versions:
            for probe in targets.missing():
                self._recorder.switch_off(probe, "this TensorFlow does not have the function that it wraps")
        self._versions = versions
        self._recorder.add(records.Environment(versions))
