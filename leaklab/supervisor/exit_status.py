"""Turns the way in which a process ended into a record."""

from __future__ import annotations

import signal

from leaklab.model.signals import signal_name
from leaklab.recording import records
from leaklab.supervisor.oom_kills import OomKills

_SIGNALLED = 128  # A shell adds it to the number of the signal that ended a process.


def shell_status(returncode: int) -> int:
    """Return the exit status that a shell would give for a `Popen.returncode`."""
    if returncode < 0:
        return _SIGNALLED - returncode
    return returncode


def ending_of(returncode: int | None, oom_kills: OomKills) -> records.End:
    """Describe the end of a process that has just ended. None is a status that was not told."""
    if returncode is None:
        detail = "it has ended, and this system tells only its parent how"
        if oom_kills.struck_just_now():
            detail += "; the OOM killer struck at that time"
        return records.End("lost", detail=detail)
    if returncode >= 0:
        return records.End("exit", code=returncode)
    number = -returncode
    ending = records.End("signal", shell_status(returncode), signal_name(number), oom_killed=False)
    if number == signal.SIGKILL:
        ending.oom_killed = oom_kills.struck_just_now()
    return ending
