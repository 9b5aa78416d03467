"""A third process that stands in the job's process group: what it has received, the job has received too.

A terminal or a scheduler signals the whole group, and `kill PID` signals leaklab alone. No signal tells which it was.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence

from leaklab.supervisor import witness_program

_PATIENCE_MILLISECONDS = 100


class Witness:
    """Start it while every signal is blocked, which it inherits. If it cannot start or is killed, it sees nothing."""

    def __init__(self, job: int, words: Sequence[str]) -> None:
        """`words` are the job's own, so that `pkill -f train.py` finds the witness along with it."""
        command = [sys.executable, "-I", "-S", witness_program.__file__, str(os.getpid()), str(job), *words]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self._process: subprocess.Popen[bytes] | None = None
        with contextlib.suppress(OSError):
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, bufsize=0)

    def new_signals(self) -> list[int]:
        """Those since the last call. A real-time signal is listed as often as it came."""
        if self._process is None or self._process.stdout is None or not self._request(witness_program.TELL):
            return []
        answers = select.poll()
        answers.register(self._process.stdout)
        answer, was_woken = b"", False
        while not answer.endswith(b"\0"):
            if answers.poll(_PATIENCE_MILLISECONDS):
                answer += self._process.stdout.read(4096) or b"\0"
            elif _is_newly_stopped(self._process.pid):  # The group was stopped, and leaklab alone was continued.
                os.kill(self._process.pid, signal.SIGCONT)
                was_woken = True
        return [number for number in answer[:-1] if not (was_woken and number == signal.SIGCONT)]

    @contextlib.contextmanager
    def keeping_watch(self) -> Iterator[bool]:
        """While leaklab is stopped, the witness wakes it if the job goes on or dies. Yields whether it can."""
        try:
            yield self._request(witness_program.WAKE_ME)
        finally:
            self._request(witness_program.AWAKE)

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()

    def close(self) -> None:
        if self._process is not None:
            self._process.communicate()

    def _request(self, request: bytes) -> bool:
        if self._process is None or self._process.stdin is None:
            return False
        try:
            self._process.stdin.write(request)
        except OSError:
            return False
        return True


def _is_newly_stopped(child: int) -> bool:
    try:
        changed, status = os.waitpid(child, os.WNOHANG | os.WUNTRACED)
    except ChildProcessError:
        return False
    return bool(changed) and os.WIFSTOPPED(status)
