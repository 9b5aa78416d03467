"""The witness's own process. It is run as a script, with every signal blocked, and imports nothing of leaklab.

Its arguments are the process ids of leaklab and of the job. Each byte on its standard input is a request.
"""

from __future__ import annotations

import os
import select
import signal
import sys

TELL = b"?"  # Answer with a byte for each signal since the last answer.
WAKE_ME = b"z"  # leaklab is about to stop. Continue it as soon as the job is not stopped.
AWAKE = b"!"  # leaklab runs again.
END_OF_ANSWER = b"\0"  # No signal has this number.

_STDIN = 0
_LOOK_SECONDS = 0.25  # Between two looks at a stopped job.


def catchable() -> set[int]:
    """Return all the signals that a process can block."""
    uncatchable = (signal.SIGKILL, signal.SIGSTOP)
    return {number for number in signal.valid_signals() if number not in uncatchable}


def _is_stopped(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            state = file.read().rpartition(b")")[2]
    except OSError:
        import subprocess

        state = subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True).stdout
        if signal.SIGCHLD in signal.sigpending():  # That of `ps` is nothing to tell of.
            signal.sigwait([signal.SIGCHLD])
    return state.strip()[:1] in (b"T", b"t")


def _has_a_request_within(seconds: float) -> bool:
    readable, _, _ = select.select([_STDIN], [], [], seconds)
    return bool(readable)


def _serve(parent: int, job: int) -> None:
    """Answer leaklab's requests until it closes the pipe."""
    numbers = catchable()
    for number in numbers:  # Without a handler, macOS drops the harmless ones even while they are blocked.
        signal.signal(number, lambda *_: None)
    seen: list[int] = []
    parent_sleeps = False
    while True:
        if parent_sleeps and not _has_a_request_within(_LOOK_SECONDS):
            if _is_stopped(parent) and not _is_stopped(job):
                seen.append(signal.SIGCONT)  # So that the parent does not pass it on.
                os.kill(parent, signal.SIGCONT)
            continue
        request = os.read(_STDIN, 1)
        if not request:
            return
        if request != TELL:
            parent_sleeps = request == WAKE_ME
            continue
        while signal.sigpending():
            seen.append(signal.sigwait(numbers))
        sys.stdout.buffer.write(bytes(seen) + END_OF_ANSWER)
        sys.stdout.buffer.flush()
        seen.clear()


if __name__ == "__main__":
    _serve(parent=int(sys.argv[1]), job=int(sys.argv[2]))
