"""Passes each signal on to the job, unless it has reached the job by itself."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import threading
import time
from typing import NamedTuple

from leaklab.supervisor.signal_witness import Witness
from leaklab.supervisor.witness_program import catchable

# Some schedulers signal the processes of a job one by one, so the witness may be a little later than leaklab.
_GRACE_SECONDS = 0.05
_POLL_SECONDS = 0.002
_FORGET_SECONDS = 0.4  # What only the witness has received by then was meant for it alone.


class _Arrival(NamedTuple):
    number: int
    time: float


class Relay:
    """On a thread of its own, so that no diagnosis and no slow disk holds up a signal. All must be blocked."""

    def __init__(self, job: subprocess.Popen[bytes], witness: Witness) -> None:
        self._job, self._witness = job, witness
        self._numbers = catchable()
        self._received: list[_Arrival] = []
        self._witnessed: list[_Arrival] = []
        self._nudged_at = time.monotonic()
        self._is_over = False
        self.hung_up = False
        self._thread: threading.Thread | None = threading.Thread(target=self._run, name="signals", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # The user may have no more threads. `attend` does the work then.
            self._thread = None

    def attend(self) -> None:
        """Call it several times a second."""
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
        """In place of `sigtimedwait`, which macOS lacks, and which can return a made-up signal after Ctrl-Z."""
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
        self._receive_pending()
        self._witnessed += [_Arrival(number, time.monotonic()) for number in self._witness.new_signals()]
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
        if number == signal.SIGCONT:  # It cancels a stop that is still on its way, for the witness too.
            stops = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
            self._received = [arrival for arrival in self._received if arrival.number not in stops]
        if number == signal.SIGHUP:
            self.hung_up = True
        if number is not None:
            self._received.append(_Arrival(number, time.monotonic()))

    def _strike_out_the_witnessed(self) -> None:
        for number in {seen.number for seen in self._witnessed}:
            received = sum(arrival.number == number for arrival in self._received)
            witnessed = sum(seen.number == number for seen in self._witnessed)
            if _is_queued(number):
                received = witnessed = min(received, witnessed)
            if received:
                self._received = _without(self._received, number, received)
                self._witnessed = _without(self._witnessed, number, witnessed)

    def _send(self, number: int) -> None:
        if self._job.returncode is None:
            with contextlib.suppress(OSError):
                os.kill(self._job.pid, number)


def _next_signal_from_outside(numbers: set[int]) -> int | None:
    """Waits for a signal. None if it concerns leaklab's own process: its children, its pipes or its limits."""
    if not hasattr(signal, "sigwaitinfo"):  # macOS does not tell the sender.
        number = signal.sigwait(numbers)
        return None if number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ) else number
    info = signal.sigwaitinfo(numbers)
    is_from_the_kernel = info.si_code > 0
    if is_from_the_kernel:
        return None if info.si_signo in (signal.SIGCHLD, signal.SIGXCPU) else info.si_signo
    return None if info.si_pid == os.getpid() else info.si_signo


def _is_queued(number: int) -> bool:
    """Other signals that come close together may arrive as one, so their counts cannot be compared."""
    return hasattr(signal, "SIGRTMIN") and number >= signal.SIGRTMIN


def _is_in_our_group(pid: int) -> bool:
    try:
        return os.getpgid(pid) == os.getpgrp()
    except OSError:
        return False


def _without(arrivals: list[_Arrival], number: int, count: int) -> list[_Arrival]:
    """All but the first `count` of one signal."""
    kept = []
    for arrival in arrivals:
        if arrival.number == number and count:
            count -= 1
        else:
            kept.append(arrival)
    return kept
