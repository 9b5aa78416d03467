"""Makes leaklab's process stand in for the job: a signal to it goes to the job, and it stops when the job stops."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any

from leaklab.supervisor.signal_relay import Relay
from leaklab.supervisor.signal_witness import Witness
from leaklab.supervisor.witness_program import catchable


def for_this_system() -> ConsoleSignals | PosixSignals:
    return PosixSignals() if hasattr(signal, "pthread_sigmask") else ConsoleSignals()


class ConsoleSignals:
    """On Windows, Ctrl-C always reaches the whole console, so leaklab only has to outlive it."""

    hung_up = False

    def __init__(self) -> None:
        known = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
        self._handlers = _disarm(number for number in known if signal.getsignal(number) != signal.SIG_IGN)

    def start(self, command: Sequence[str], words: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, close_fds=False)

    def follow(self) -> bool:
        return False

    def close(self) -> None:
        _rearm(self._handlers)


class PosixSignals:
    """From here until `close`, no signal but SIGKILL and SIGSTOP acts on this process."""

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, catchable())
        # Blocking is not enough: macOS drops an ignored signal, and an ignored SIGCHLD would lose the exit status.
        self._handlers = _disarm(catchable())
        self._relay: Relay | None = None

    @property
    def hung_up(self) -> bool:
        return signal.SIGHUP in signal.sigpending() or (self._relay is not None and self._relay.hung_up)

    def start(self, command: Sequence[str], words: Sequence[str]) -> subprocess.Popen[bytes]:
        """`words` are the program and its arguments."""
        self._job = subprocess.Popen(command, close_fds=False, preexec_fn=self._hand_down)
        self._witness = Witness(self._job.pid, words)
        self._relay = Relay(self._job, self._witness)
        return self._job

    def follow(self) -> bool:
        """Call it several times a second. If the job has stopped, this stops too, and returns True once it goes on."""
        if self._relay is not None:
            self._relay.attend()
        changed, status = os.waitpid(self._job.pid, os.WNOHANG | os.WUNTRACED)
        if not changed:
            return False
        if not os.WIFSTOPPED(status):
            self._job.returncode = os.waitstatus_to_exitcode(status)
            return False
        number = os.WSTOPSIG(status)
        with self._witness.keeping_watch() as will_be_woken:
            if will_be_woken or number != signal.SIGSTOP:  # The shell's `fg` follows the terminal's signals.
                _stop_by(number)
        return True

    def close(self) -> None:
        if self._relay is not None:
            self._relay.stop()
        for number in signal.sigpending() & self._handlers.keys():
            signal.signal(number, signal.SIG_IGN)  # This drops it: it was meant for the job, which has ended.
        _rearm(self._handlers)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _hand_down(self) -> None:
        """In the job's process, before its Python starts: it inherits what leaklab was started with."""
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_IGN if handler == signal.SIG_IGN else signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


def _disarm(numbers: Iterable[int]) -> dict[int, Any]:
    """Gives each a handler that does nothing, and returns the earlier ones. One that C code has set is left alone."""
    known = [number for number in numbers if signal.getsignal(number) is not None]
    return {number: signal.signal(number, lambda *_: None) for number in known}


def _rearm(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _stop_by(number: int) -> None:
    """By the same signal as the job, since the shell names it. Returns once this process is continued."""
    if number == signal.SIGSTOP:
        signal.raise_signal(number)
        return
    handler = signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    signal.signal(number, handler)
