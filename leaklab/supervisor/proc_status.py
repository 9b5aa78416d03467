"""Reads what Linux tells about a process or one of its threads, and psutil does not."""

from __future__ import annotations

import os
from pathlib import Path

_KIB = 1024


def highest_resident(pid: int) -> int:
    """Return the highest resident bytes so far, or 0 if that is not known."""
    size = _field(f"/proc/{pid}", "VmHWM")
    if size is None:
        return 0
    return int(size) * _KIB


def handles_signal(pid: int, number: int) -> bool:
    """Whether the process is known to have a handler for the signal."""
    mask = _field(f"/proc/{pid}", "SigCgt")
    if mask is None:
        return False
    return bool(int(mask, 16) & (1 << (number - 1)))


def wakings(pid: int, thread: int | None) -> int | None:
    """Return how often a thread has gone to sleep of its own accord, if that is known."""
    count = _field(f"/proc/{pid}/task/{thread}", "voluntary_ctxt_switches")
    if count is None:
        return None
    return int(count)


def is_ready_to_run(pid: int, thread: int | None) -> bool:
    return _field(f"/proc/{pid}/task/{thread}", "State") == "R"


def has_thread(pid: int, thread: int | None) -> bool | None:
    """Whether the process has this thread. None where the system does not tell."""
    if not os.path.isdir(f"/proc/{pid}/task"):
        return None
    return os.path.isdir(f"/proc/{pid}/task/{thread}")


def _field(folder: str, name: str) -> str | None:
    """Return the first word of one line of the folder's `status`."""
    try:
        text = Path(folder, "status").read_text(errors="replace")
    except OSError:
        return None
    for line in text.split("\n"):
        words = line.split()
        if len(words) > 1 and words[0] == f"{name}:":
            return words[1]
    return None
