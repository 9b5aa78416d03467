"""Looks after the files of a run while it goes on, and tells the user when one changes its name."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import TYPE_CHECKING

from leaklab.model.errors import LeaklabError
from leaklab.report import saving
from leaklab.supervisor import results
from leaklab.supervisor.messages import say
from leaklab.supervisor.options import OutputOptions
from leaklab.supervisor.output_paths import Reservation

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis


class RunFiles:
    """The recording, the JSON and the page. The program may delete any, or take its name."""

    def __init__(self, reservation: Reservation, output: OutputOptions) -> None:
        self._reservation = reservation  # It holds the locks.
        self._output = output
        self._folder = _working_folder()  # The program may delete it and make it anew.
        self._mishap_told = False
        self.recording = reservation.recording
        # These three are paths as the user would type them.
        self._recording_name = reservation.recording_name
        self._json = reservation.json
        self._html = reservation.html

    @property
    def shown_recording(self) -> str:
        """The recording's name, for a message."""
        return self._output.shown(self._recording_name)

    @property
    def shown_page(self) -> str | None:
        """The page's name, for a message. None if no page is wanted."""
        if not self._html:
            return None
        return self._output.shown(self._html)

    def poll(self) -> None:
        """Keep up with the recording, and say once if something has happened to it."""
        self.recording.poll()
        if not self.recording.mishap or self._mishap_told:
            return
        self._mishap_told = True
        if self.recording.is_cut_short:
            outlook = "the recording ends here, and what came before is saved at the end"
        else:
            outlook = "the recording goes on, and is saved again at the end"
        say(f"{self.shown_recording} was {self.recording.mishap}; {outlook}")

    def put_in_order(self, job_has_ended: bool) -> None:
        """Save a recording that has lost its name, once nothing more is recorded.

        Folders are made anew only after the job, whose own clean-up they could upset.
        """
        self.poll()
        if job_has_ended:
            self._make_folders_of_results()
        earlier_path = self.recording.path
        try:
            self.recording.put_in_order(make_folders=job_has_ended)
        except OSError as error:
            say(f"the recording could not be saved again ({error.strerror})")
        if self.recording.path != earlier_path:
            self._recording_name = self.recording.path.removeprefix(os.path.join(self._folder, ""))
            say(f"the recording is saved as {self.shown_recording}")

    def write_results(self, diagnosis: Diagnosis) -> None:
        """Write the JSON and the page, if they are wanted."""
        output = self._output
        if self._json:
            self._json = self._free_name(self._json, saving.RESULT, "--json")
            output = dataclasses.replace(output, json=self._absolute(self._json))
        if self._html:
            self._html = self._free_name(self._html, saving.PAGE, "--html")
            output = dataclasses.replace(output, html=self._absolute(self._html))
        results.write_files(diagnosis, output)

    def save_text(self, text: str) -> None:
        """Put a diagnosis that nobody could read on the terminal beside the recording."""
        with contextlib.suppress(LeaklabError, OSError):
            name = self._free_name(f"{self._recording_name}.txt", saving.DIAGNOSIS, "the diagnosis")
            signed = f"{text}\n{saving.SIGNATURE}\n"
            saving.write_text(self._absolute(name), signed, saving.DIAGNOSIS)

    def with_shown_names(self, text: str) -> str:
        """Replace the absolute paths of these files in an error's text."""
        text = text.replace(self.recording.path, self.shown_recording)
        for name in self._result_names():
            text = text.replace(self._absolute(name), self._output.shown(name))
        return text

    def _result_names(self) -> list[str]:
        return [name for name in (self._json, self._html) if name]

    def _make_folders_of_results(self) -> None:
        for name in self._result_names():
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(self._absolute(name)), exist_ok=True)

    def _free_name(self, wanted: str, kind: saving.FileKind, what: str) -> str:
        """Return the wanted name, or another if the program has since made a file of its own there."""
        free = saving.free_name(self._absolute(wanted), kind)
        if free == self._absolute(wanted):
            return wanted
        name = os.path.join(os.path.dirname(wanted), os.path.basename(free))
        shown = self._output.shown
        say(f"{shown(wanted)} is not {kind.name}, so {what} goes to {shown(name)}")
        return name

    def _absolute(self, name: str) -> str:
        return os.path.join(self._folder, name)


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""
