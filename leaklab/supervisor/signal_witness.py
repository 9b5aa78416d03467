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

_PATIENCE_MILLISECONDS = 100  # A witness that is silent for longer may have been stopped.
_READ_BYTES = 4096


class SignalWitness:
    """Starts the witness's process, and puts questions to it.

    Make it while every signal is blocked, which it inherits. If it cannot start or is killed, it
    sees nothing.
    """

    def __init__(self, job: int, words: Sequence[str]) -> None:
        """`words` are the job's own, so that `pkill -f train.py` finds the witness along with it."""
        script = [sys.executable, "-I", "-S", witness_program.__file__]
        self._process: subprocess.Popen[bytes] | None = None
        with contextlib.suppress(OSError):
            self._process = subprocess.Popen(
                [*script, str(os.getpid()), str(job), *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )

    def new_signals(self) -> list[int]:
        """Return the signals since the last call. A real-time one is listed as often as it came."""
        if self._process is None or self._process.stdout is None:
            return []
        if not self._request(witness_program.TELL):
            return []
        answers = select.poll()
        answers.register(self._process.stdout)
        answer = b""
        was_woken = False
        while not answer.endswith(witness_program.END_OF_ANSWER):
            if answers.poll(_PATIENCE_MILLISECONDS):
                more = self._process.stdout.read(_READ_BYTES)
                if not more:  # It has been killed.
                    break
                answer += more
            elif _is_newly_stopped(self._process.pid):
                # The group was stopped, and leaklab alone was continued.
                os.kill(self._process.pid, signal.SIGCONT)
                was_woken = True
        numbers = list(answer.removesuffix(witness_program.END_OF_ANSWER))
        if was_woken:
            return [number for number in numbers if number != signal.SIGCONT]
        return numbers

    @contextlib.contextmanager
    def keeping_watch(self) -> Iterator[bool]:
        """Have the witness wake a stopped leaklab if the job goes on or dies. Yield whether it can."""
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
        """Send a request, and return whether the witness is there to get it."""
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
