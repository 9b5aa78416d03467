"""Everything that `leaklab run` and `leaklab attach` tell the user. Nothing that goes wrong here may reach the job."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import shlex
import sys

from leaklab.model.errors import LeaklabError
from leaklab.model.result import Result, place
from leaklab.model.safe_text import printable
from leaklab.recording.lines import Record
from leaklab.report import saving
from leaklab.supervisor import outputs
from leaklab.supervisor.held_recording import NamedRecording


class Announcer:
    def __init__(self, recording: NamedRecording, options: argparse.Namespace, diagnosis_to: int = 2) -> None:
        self._recording, self._options, self._diagnosis_to = recording, options, diagnosis_to
        self._folder = _working_folder()  # The program may delete it and make it anew.
        self._mishap_told = False
        self._printed: str | None = None
        self._written: Result | None = None
        self.unwritten: list[Record] = []  # They count for the diagnosis although the disk may have refused them.
        self.is_cut_short = False

    def say(self, text: str) -> None:
        _write(2, printable(f"leaklab: {text}"))

    def shown(self, path: str) -> str:
        return os.path.basename(path) if self._options.redact else path

    def look_after_the_recording(self) -> None:
        self._recording.poll()
        if self._recording.mishap and not self._mishap_told:
            self._mishap_told = True
            if self._recording.is_cut_short:
                outlook = "the recording ends here, and what came before is saved at the end"
            else:
                outlook = "the recording goes on, and is saved again at the end"
            self.say(f"{self.shown(self._options.output)} was {self._recording.mishap}; {outlook}")

    def put_files_in_order(self, job_has_ended: bool) -> None:
        """While the job lives, a folder that came back could upset its own clean-up."""
        self.look_after_the_recording()
        if job_has_ended:
            for path in filter(None, (self._options.json, self._options.html)):
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(self._absolute(path)), exist_ok=True)
        before = self._recording.path
        try:
            self._recording.put_in_order(make_folders=job_has_ended)
        except OSError as error:
            self.say(f"the recording could not be saved again ({error.strerror})")
        if self._recording.path != before:
            self._options.output = self._recording.path.removeprefix(os.path.join(self._folder, ""))
            self.say(f"the recording is saved as {self.shown(self._options.output)}")

    def snapshot(self) -> outputs.Snapshot:
        contents = self._recording.contents()
        if not contents:
            raise LeaklabError("nothing was recorded")
        return outputs.Snapshot(self._recording.path, self._options.limit, self.unwritten, contents)

    def get_ready(self) -> None:
        """Import what the diagnosis needs while the job shuts down. A failure shows when it is needed."""
        with contextlib.suppress(Exception):
            importlib.import_module("leaklab.report.terminal")
            if self._options.html:
                importlib.import_module("leaklab.report.html").get_ready()

    def diagnosis(self, terminal_is_gone: bool = False) -> int:
        """Print and write the diagnosis so far if it is new, and return the exit status that `--fail-on` asks for."""
        fail_on = self._options.fail_on
        try:
            run = self.snapshot()
            text = outputs.run_text(run, self._options.redact)
        except Exception as error:
            self.say(f"no diagnosis: {self._why(error)}")
            return outputs.FAILED if fail_on else 0
        last_line = self._write_files(run)
        if text != self._printed:
            self._printed = text
            heading = f"\n{' leaklab ':-^72}\n" if self._diagnosis_to == 2 else ""
            terminal_is_gone |= not _write(self._diagnosis_to, f"{heading}{text}\n{printable(last_line)}")
        if terminal_is_gone:
            self._save_text(text)
        if fail_on and (self.is_cut_short or outputs.is_cut_short(run.result)):
            self.say("--fail-on counts this run as failed, since not all of it was recorded")
            return outputs.FAILED
        return outputs.exit_status([run], fail_on)

    def warn(self, run: outputs.Snapshot) -> None:
        where = next((f" See {place(top.file, top.line)}." for top in run.result.findings[:1] if top.file), "")
        self.say(f"warning: {run.result.summary}{where} For the cause: {self.report_command()}")

    def report_command(self) -> str:
        path = self.shown(self._options.output)
        words = ["leaklab", "report", os.path.join(".", path) if path.startswith("-") else path]
        return shlex.join([*words, "--redact"] if self._options.redact else words)

    def _absolute(self, path: str) -> str:
        return os.path.join(self._folder, path)

    def _write_files(self, run: outputs.Snapshot) -> str:
        """Returns the line that says where to read on."""
        recording = self.shown(self._options.output)
        try:
            if run.result != self._written:
                paths = {name: self._destination(name, kind) for name, kind in outputs.KINDS.items()}
                outputs.write_run(run, argparse.Namespace(**paths, redact=self._options.redact))
                self._written = run.result
        except Exception as error:
            return f"leaklab: {self._why(error)}. The recording is {recording}."
        if self._options.html:
            return f"The report is {self.shown(self._options.html)}, and the recording {recording}."
        return f"For charts and source: {self.report_command()} --html report.html"

    def _destination(self, option: str, kind: saving.Kind) -> str | None:
        wanted = getattr(self._options, option)
        if not wanted:
            return None
        path = self._free_name(wanted, kind, f"--{option}")
        setattr(self._options, option, path)
        return self._absolute(path)

    def _save_text(self, text: str) -> None:
        with contextlib.suppress(LeaklabError, OSError):
            path = self._free_name(f"{self._options.output}.txt", saving.DIAGNOSIS, "the diagnosis")
            saving.write_text(self._absolute(path), f"{text}\n{saving.SIGNATURE}\n", saving.DIAGNOSIS)

    def _free_name(self, wanted: str, kind: saving.Kind, what: str) -> str:
        """The program may have made a file of its own there since the start."""
        free = saving.free_name(self._absolute(wanted), kind)
        if free == self._absolute(wanted):
            return wanted
        path = os.path.join(os.path.dirname(wanted), os.path.basename(free))
        self.say(f"{self.shown(wanted)} is not {kind.name}, so {what} goes to {self.shown(path)}")
        return path

    def _why(self, error: Exception) -> str:
        text = str(error) if isinstance(error, LeaklabError) else repr(error)
        text = text.replace(self._recording.path, self.shown(self._options.output))
        for path in filter(None, (self._options.json, self._options.html)):
            text = text.replace(self._absolute(path), self.shown(path))
        return text


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _write(descriptor: int, text: str) -> bool:
    """False if nobody can have read it."""
    stream = sys.stdout if descriptor == 1 else sys.stderr
    if stream is None:  # The shell has closed it, and the number may belong to another file by now.
        return False
    waiting = f"{text}\n".encode(stream.encoding or "utf-8", "backslashreplace")
    try:
        while waiting:
            waiting = waiting[os.write(descriptor, waiting) :]
    except OSError:
        return False
    return True
