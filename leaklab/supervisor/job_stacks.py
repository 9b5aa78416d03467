"""Gets the stacks of a job that runs no Python, from its fault handler."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from leaklab.supervisor import proc_status
from leaklab.supervisor.reported_status import ReportedStatus
from leaklab.system.job_status import STACK_SIGNAL

_THREAD = re.compile(r"^(?:Current t|T)hread 0x([0-9a-f]+).*\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\x[89a-f][0-9a-f]|\\u[0-9a-f]{4}|\\U[0-9a-f]{8}")

# Nothing marks the end of a dump, so it is read until it stops growing.
_READING_GAP_SECONDS = 0.15
_MOST_READINGS = 10


class DumpedFrame(NamedTuple):
    file: str
    line: int
    function: str


class DumpedThread(NamedTuple):
    ident: int
    frames: list[DumpedFrame]  # Innermost first.


def request_stacks(pid: int, file: Path, status: ReportedStatus) -> list[DumpedThread]:
    """Have the job dump its stacks into the file that it shares. Return none if it would not."""
    if not _will_answer(pid, file, status):
        return []
    file.write_bytes(b"")
    os.kill(pid, STACK_SIGNAL)
    return parse_stacks(_read_when_whole(file))


def parse_stacks(dump: str) -> list[DumpedThread]:
    """Return the threads in the fault handler's text, oldest first."""
    threads = []
    for address, text in reversed(_THREAD.findall(dump)):
        frames = [DumpedFrame(_unescaped(file), int(line), function) for file, line, function in _FRAME.findall(text)]
        threads.append(DumpedThread(int(address, 16), frames))
    return threads


def _will_answer(pid: int, file: Path, status: ReportedStatus) -> bool:
    """Whether the signal would bring a dump, and do nothing else.

    A frozen job cannot update its status, so its handler and descriptor are checked from here too.
    """
    if STACK_SIGNAL is None or not status.dumps_stacks:
        return False
    if not proc_status.handles_signal(pid, STACK_SIGNAL):
        return False
    try:
        return file.samefile(f"/proc/{pid}/fd/{status.stacks_descriptor}")
    except OSError:
        return False


def _read_when_whole(file: Path) -> str:
    text = ""
    for _ in range(_MOST_READINGS):
        time.sleep(_READING_GAP_SECONDS)
        earlier = text
        text = file.read_text(errors="replace")
        if text and text == earlier:
            break
    return text


def _unescaped(file: str) -> str:
    """Undo the escapes in which the fault handler writes all but ASCII."""
    return _ESCAPE.sub(lambda match: chr(int(match[0][2:], 16)), file)
