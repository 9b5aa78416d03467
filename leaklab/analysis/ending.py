"""How the run ended, and what the reader should know about the recording."""

from __future__ import annotations

from leaklab.model.result import Ending
from leaklab.model.units import counted
from leaklab.recording.contents import Recording, latest
from leaklab.recording.lines import CUT_SHORT

_UNSEEN = "not steps, holders, GPU memory, or how much is in use and how much is free. `leaklab run` tells those."


def ending_of(recording: Recording, is_running: bool) -> Ending:
    """Say how the run ended. `is_running` decides for a recording that has no end."""
    if recording.ends:
        end = recording.ends[-1]
        return Ending(end.how, end.code, end.detail, end.oom_killed)
    if recording.header.mode == "mprof":
        return Ending("lost", detail="mprof does not record it")
    if is_running:
        return Ending("running")
    if recording.has_note(CUT_SHORT):
        return Ending("lost", detail="the recording stops earlier")
    return Ending("lost")


def notes_on(recording: Recording) -> list[str]:
    """Say what was not measured, and what could not be read."""
    notes = [note.text for note in latest(recording.notes)]
    if recording.header.mode == "attach":
        notes.append(f"From outside, only resident memory and activity since attaching can be seen: {_UNSEEN}")
    if recording.header.mode == "mprof":
        notes.append(f"An mprof file holds only resident memory: {_UNSEEN} For a forecast, give --limit.")
    skipped = recording.skipped
    if skipped.damaged_lines:
        notes.append(f"{counted(skipped.damaged_lines, 'damaged line')} of the recording had to be skipped.")
    if skipped.invalid_records:
        count = counted(skipped.invalid_records, "record")
        notes.append(f"{count} could not be understood and had to be skipped. The first is an {skipped.first_problem}.")
    return notes
