"""Makes leaklab's process stand in for the job: a signal to it goes to the job, and it stops when the job stops."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from leaklab.supervisor.signal_relay import SignalRelay
from leaklab.supervisor.signal_witness import SignalWitness
from leaklab.supervisor.witness_program import catchable
from leaklab.system.parent_death import die_with


def for_this_system() -> ConsoleSignals | PosixSignals:
    """Take over this process's signals, until the result is closed."""
    if hasattr(signal, "pthread_sigmask"):
        return PosixSignals()
    return ConsoleSignals()


class ConsoleSignals:
    """Outlives Ctrl-C on Windows, where it always reaches the whole console, and so the job too."""

    hung_up = False

    def __init__(self) -> None:
        numbers = []
        for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) != signal.SIG_IGN:
                numbers.append(number)
        self._handlers = _disarm(numbers)

    def start(
        self, command: Sequence[str], words: Sequence[str], variables: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, close_fds=False, env=variables)

    def follow(self) -> bool:
        return False

    def close(self) -> None:
        _rearm(self._handlers)


class PosixSignals:
    """Relays signals to the job. Until `close`, none but SIGKILL and SIGSTOP acts on this process."""

    def __init__(self) -> None:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, catchable())
        # Blocking is not enough: macOS drops an ignored signal, and an ignored SIGCHLD would lose the exit status.
        self._handlers = _disarm(catchable())
        self._relay: SignalRelay | None = None
        self._pid = os.getpid()

    @property
    def hung_up(self) -> bool:
        """Whether the terminal is gone."""
        if signal.SIGHUP in signal.sigpending():
            return True
        return self._relay is not None and self._relay.hung_up

    def start(
        self, command: Sequence[str], words: Sequence[str], variables: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        """Start the job. `words` are the program and its arguments, and `variables` its environment."""
        self._job = subprocess.Popen(command, close_fds=False, env=variables, preexec_fn=self._restore_in_the_job)
        self._witness = SignalWitness(self._job.pid, words)
        self._relay = SignalRelay(self._job, self._witness)
        return self._job

    def follow(self) -> bool:
        """Stop for as long as the job is stopped, and return whether it was.

        Call it at least twice a second.
        """
        if self._relay is not None:
            self._relay.poll()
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

    def _restore_in_the_job(self) -> None:
        """Give the job's process, before its program starts, the signals that leaklab was started with."""
        die_with(self._pid)
        for number, handler in self._handlers.items():
            # Python ignores these two by itself, and another program must not inherit that.
            if handler == signal.SIG_IGN and number not in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_IGN)
            else:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


def _disarm(numbers: Iterable[int]) -> dict[int, Any]:
    """Give each signal a handler that does nothing, and return the earlier handlers.

    One that C code has set is left alone, since it could not be put back.
    """
    earlier = {}
    for number in numbers:
        if signal.getsignal(number) is not None:
            earlier[number] = signal.signal(number, lambda *_: None)
    return earlier


def _rearm(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


def _stop_by(number: int) -> None:
    """Stop this process until it is continued, by the job's signal, since the shell names that."""
    if number == signal.SIGSTOP:
        signal.raise_signal(number)
        return
    handler = signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    signal.signal(number, handler)
