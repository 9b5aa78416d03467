"""How the run ended, and what the reader should know about the recording."""

from __future__ import annotations

import os
import platform
import signal
import sys
import time

from leaklab.model.result import Ending
from leaklab.model.units import counted
from leaklab.recording import machine
from leaklab.recording.lines import CUT_SHORT, Record
from leaklab.recording.reader import Recording

_FRESH_SECONDS, _TEARDOWN_SECONDS = 5.0, 15.0
_UNSEEN = (
    "not steps, lines, holders, GPU memory, or how much is in use and how much is free. `leaklab run` tells those."
)
_SEEN_FROM_OUTSIDE = {
    "attach": f"From outside, only resident memory and activity since attaching can be seen: {_UNSEEN}",
    "mprof": f"An mprof file holds only resident memory: {_UNSEEN} For a forecast, give --limit.",
}


def ending_of(recording: Recording) -> Ending:
    if ends := recording.all("end"):
        end = ends[-1]
        return Ending(end["how"], end.get("code"), end.get("detail"), end.get("oom_killed"))
    if recording.header.get("mode") == "mprof":
        return Ending("lost", detail="mprof does not record it")
    if _is_running(recording):
        return Ending("running")
    return Ending("lost", detail="the recording stops earlier" if CUT_SHORT in recording.latest("note") else None)


def before_teardown(recording: Recording, samples: list[Record]) -> list[Record]:
    """From outside, a process is seen to free everything as it ends, which would make a leak look like a spike."""
    ends = [end["how"] != "running" for end in recording.all("end")]
    if not samples or not {"mprof": True, "attach": any(ends)}.get(recording.header.get("mode", "")):
        return samples
    began = samples[-1]["t"] - min(_TEARDOWN_SECONDS, samples[-1]["t"] / 4)
    first = next(index for index, sample in enumerate(samples) if sample["t"] >= began)
    sizes = [sample["rss"] + sample.get("children", 0) for sample in samples]
    last = len(samples) - 1
    while last > first and sizes[last] < max(0.95 * sizes[first], 0.99 * sizes[last - 1]):
        last -= 1
    return samples[: last + 1]


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


def _is_running(recording: Recording) -> bool:
    header = recording.header
    if not _is_from_this_machine(header) or header.get("mode") == "attach" or not _sees_processes():
        last = max((records[-1]["t"] for records in recording.records.values() if records), default=0)
        return bool(abs(time.time() - header.get("started", 0) - last) < _FRESH_SECONDS)
    return header.get("pid") == os.getpid() or is_alive(header)


def _is_from_this_machine(header: Record) -> bool:
    if header.get("machine") is not None:  # A redacted recording names no host.
        return bool(header["machine"] == machine.mark(platform.node(), header.get("started")))
    return header.get("host") == platform.node()


def _sees_processes() -> bool:
    return sys.platform != "linux" or os.access("/proc/self", os.R_OK)


def is_alive(header: Record) -> bool:
    """Whether the process that a header names runs on this machine."""
    import psutil

    try:  # A process id can be used again, so the process must also be as old as the recording.
        process = psutil.Process(header["pid"])
        old_enough = process.create_time() <= header["started"] + 2
        return old_enough and _is_from_this_machine(header) and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, KeyError, OSError):
        return False


def notes_on(recording: Recording) -> list[str]:
    notes = [note["text"] for note in recording.latest("note").values()]
    if unseen := _SEEN_FROM_OUTSIDE.get(recording.header.get("mode", "")):
        notes.append(unseen)
    if recording.damaged_lines:
        notes.append(f"{counted(recording.damaged_lines, 'damaged line')} of the recording had to be skipped.")
    return notes
