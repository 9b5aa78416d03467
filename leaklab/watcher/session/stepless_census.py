"""Censuses for a program in which no steps are found, such as a server that waits for requests."""

from __future__ import annotations

import sys
import threading

from leaklab.model.units import MB
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import pending_calls, user_code
from leaklab.watcher.heap.census import Census
from leaklab.watcher.probes.live_bytes import Gauge

_QUIET_POLLS, _MODULES_OF_A_LIBRARY = 3, 50
_NOTICEABLE, _NOTICEABLE_SHARE = 1 * MB, 0.3


class SteplessCensuses:
    """One each time that memory has risen by a share of its growth so far, and none while modules are imported."""

    def __init__(self, recorder: Recorder, gauge: Gauge, census: Census) -> None:
        self._recorder, self._gauge, self._census = recorder, gauge, census
        self._modules = self._quiet_polls = self._base = self._highest = 0
        self.taken = 0

    def poll(self) -> None:
        if pending_calls.withdraw(self._take_guarded):  # The main thread waits, so it will drop nothing meanwhile.
            self.take()
        modules, self._modules = self._modules, len(sys.modules)
        self._quiet_polls = self._quiet_polls + 1 if modules == self._modules else 0
        if self._modules - modules > _MODULES_OF_A_LIBRARY:  # What it takes is no growth.
            self._base = 0
        if self._quiet_polls < _QUIET_POLLS:
            return
        level = self._gauge.live()
        if not self._base:
            self._base = self._highest = level
        elif level - self._highest > max(_NOTICEABLE, _NOTICEABLE_SHARE * (self._highest - self._base)):
            self._highest = level
            pending_calls.on_main_thread(self._take_guarded)

    def _take_guarded(self) -> None:
        self._recorder.guard("census", self.take)

    def take(self) -> None:
        self.taken += 1
        if self.taken == 2:  # The line that adds to a holder is sought in the source.
            for file in user_code.user_files():
                self._recorder.site((file, 0))
        if record := self._recorder.guard("census", self._census.take, threading.main_thread().ident, False):
            self._recorder.write("census", stepless=True, **record)
