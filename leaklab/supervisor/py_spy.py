"""Reads the stacks of any Python from outside, with py-spy where that is installed."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
from typing import NamedTuple

from leaklab.supervisor.job_stacks import DumpedFrame

_LONGEST_SECONDS = 3.0
_TRIES = 2  # A process that runs on can change its stack under the reader.


class SpiedThread(NamedTuple):
    name: str | None
    has_the_gil: bool
    frames: list[DumpedFrame]  # Innermost first.


def find() -> str | None:
    """Return the program. It may lie beside leaklab in an environment that is not activated."""
    return shutil.which("py-spy") or shutil.which("py-spy", path=sysconfig.get_path("scripts"))


def dump(program: str, pid: int) -> list[SpiedThread]:
    """Return a process's threads, the main one first, or none if they cannot be read. It is never paused."""
    command = [program, "dump", "--json", "--nonblocking", "--pid", str(pid)]
    for _ in range(_TRIES):
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_SECONDS, start_new_session=True
            )
        except (OSError, subprocess.TimeoutExpired):
            break
        if threads := parse(done.stdout.decode(errors="replace"), folder=f"/proc/{pid}/cwd"):
            return threads
    return []


def parse(text: str, folder: str) -> list[SpiedThread]:
    """Read py-spy's JSON. Old Pythons name a script by its path from the working `folder`."""
    threads = []
    try:
        for thread in reversed(json.loads(text)):  # The newest stands first.
            frames = [
                DumpedFrame(_whole_path(frame["filename"], folder), int(frame["line"]), _bare(frame["name"]))
                for frame in thread["frames"]
            ]
            if frames:
                threads.append(SpiedThread(thread.get("thread_name"), bool(thread.get("owns_gil")), frames))
    except (ValueError, TypeError, KeyError, AttributeError):
        return []
    return sorted(threads, key=lambda thread: thread.name != "MainThread")


def _bare(function: str) -> str:
    """Take the class off a method's name, which has it from Python 3.11 on."""
    return function.rpartition(".")[2]


def _whole_path(file: str, folder: str) -> str:
    if file.startswith("<") or os.path.isabs(file):
        return file
    return os.path.normpath(os.path.join(os.path.realpath(folder), file))
