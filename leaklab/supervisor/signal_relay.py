"""Passes each signal on to the job, unless it has reached the job by itself."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from typing import NamedTuple

from leaklab.supervisor.signal_witness import SignalWitness
from leaklab.supervisor.witness_program import catchable

# Some schedulers signal the processes of a job one by one, so the witness may be a little later than leaklab.
_GRACE_SECONDS = 0.05
_POLL_SECONDS = 0.002  # While a signal waits out its grace.
_FORGET_SECONDS = 0.4  # What only the witness has received by then was meant for it alone.


class _Arrival(NamedTuple):
    number: int
    time: float


class SignalRelay:
    """Receives leaklab's signals, all of which must be blocked, and sends on those that the job lacks.

    It has a thread of its own, so that no diagnosis and no slow disk holds up a signal.
    """

    def __init__(self, job: subprocess.Popen[bytes], witness: SignalWitness) -> None:
        self._job = job
        self._witness = witness
        self._numbers = catchable()
        self._received: list[_Arrival] = []  # By leaklab, and not yet dealt with.
        self._witnessed: list[_Arrival] = []
        self._nudged_at = time.monotonic()
        self._is_over = False
        self.hung_up = False  # The terminal is gone.
        self._thread: threading.Thread | None = threading.Thread(target=self._run, name="signals", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # The user may have no more threads. `poll` does the work then.
            self._thread = None

    def poll(self) -> None:
        """Keep the relay up with the witness. Call it at least twice a second."""
        if self._thread is None:
            self._deal_with_signals()
        elif time.monotonic() - self._nudged_at > _FORGET_SECONDS:
            self._nudge()

    def stop(self) -> None:
        self._witness.kill()  # So that no question to it is left waiting.
        if self._thread is not None:
            self._is_over = True
            with contextlib.suppress(ProcessLookupError):
                self._nudge()
            self._thread.join()
        self._witness.close()

    def _nudge(self) -> None:
        """Wake the thread from its wait for a signal.

        This is in place of `sigtimedwait`, which macOS lacks, and which can return a made-up signal
        after Ctrl-Z.
        """
        self._nudged_at = time.monotonic()
        if self._thread is not None and self._thread.ident is not None:
            signal.pthread_kill(self._thread.ident, signal.SIGCHLD)

    def _run(self) -> None:
        while not self._is_over:
            if self._received:
                time.sleep(_POLL_SECONDS)
            else:
                self._receive()
            self._deal_with_signals()

    def _deal_with_signals(self) -> None:
        """Send the job each signal that the witness has not received within the grace."""
        self._receive_pending()
        for number in self._witness.new_signals():
            self._witnessed.append(_Arrival(number, time.monotonic()))
        asked_at = time.monotonic()
        self._receive_pending()  # The witness may have got two as one.
        if _is_in_our_group(self._job.pid):
            self._strike_out_the_witnessed()
        while self._received and self._received[0].time < asked_at - _GRACE_SECONDS:
            self._send(self._received.pop(0).number)
        self._witnessed = [seen for seen in self._witnessed if seen.time > asked_at - _FORGET_SECONDS]

    def _receive_pending(self) -> None:
        while signal.sigpending() & self._numbers:
            self._receive()

    def _receive(self) -> None:
        number = _next_signal_from_outside(self._numbers)
        # A stop and SIGCONT each cancel the other while it is still on its way, for the witness too.
        stops = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
        if number == signal.SIGCONT:
            self._received = [arrival for arrival in self._received if arrival.number not in stops]
        if number in stops:
            self._received = [arrival for arrival in self._received if arrival.number != signal.SIGCONT]
        if number == signal.SIGHUP:
            self.hung_up = True
        if number is not None:
            self._received.append(_Arrival(number, time.monotonic()))

    def _strike_out_the_witnessed(self) -> None:
        """Forget the signals that went to the whole group, and so have reached the job."""
        for number in {seen.number for seen in self._witnessed}:
            received = sum(arrival.number == number for arrival in self._received)
            witnessed = sum(seen.number == number for seen in self._witnessed)
            if _is_queued(number):
                received = min(received, witnessed)
                witnessed = received
            if received:
                self._received = _without(self._received, number, received)
                self._witnessed = _without(self._witnessed, number, witnessed)

    def _send(self, number: int) -> None:
        if self._job.returncode is None:
            with contextlib.suppress(OSError):
                os.kill(self._job.pid, number)


def _next_signal_from_outside(numbers: set[int]) -> int | None:
    """Wait for a signal. Return None if it is about leaklab's own children, pipes or limits."""
    if not hasattr(signal, "sigwaitinfo"):  # macOS does not tell the sender.
        number = signal.sigwait(numbers)
        if number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ):
            return None
        return number
    info = signal.sigwaitinfo(numbers)
    is_from_the_kernel = info.si_code > 0
    if is_from_the_kernel:
        is_our_own = info.si_signo in (signal.SIGCHLD, signal.SIGXCPU)
    else:
        is_our_own = info.si_pid == os.getpid()
    if is_our_own:
        return None
    return info.si_signo


def _is_queued(number: int) -> bool:
    """Whether it arrives as often as it is sent. Others that come close together may arrive as one."""
    return hasattr(signal, "SIGRTMIN") and number >= signal.SIGRTMIN


def _is_in_our_group(pid: int) -> bool:
    try:
        return os.getpgid(pid) == os.getpgrp()
    except OSError:
        return False


def _without(arrivals: list[_Arrival], number: int, count: int) -> list[_Arrival]:
    """Return all but the first `count` of one signal."""
    kept = []
    for arrival in arrivals:
        if arrival.number == number and count:
            count -= 1
        else:
            kept.append(arrival)
    return kept
