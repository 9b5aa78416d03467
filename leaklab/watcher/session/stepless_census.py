"""Censuses for a program in which no steps are found, such as a server that waits for requests."""

from __future__ import annotations

import sys
import threading
from time import thread_time

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import pending_calls
from leaklab.watcher.heap.census import CensusTaker
from leaklab.watcher.probes.live_bytes import LiveBytes

_QUIET_POLLS = 3  # Without an import, before memory is looked at.
_MODULES_OF_A_LIBRARY = 50  # With more new modules than this, growth is counted anew.
# A census is taken when memory has risen by both of these since the last.
_LEAST_RISE = 1 * MB
_LEAST_SHARE_OF_THE_GROWTH = 0.3
_LEAST_RISE_IN_A_FORK = 4 * MB
_CENSUSES_THAT_SHOW_GROWTH = 2
# The whole heap is walked after so many censuses, if their holders have less than this share of the growth.
_CENSUSES_BEFORE_A_WALK = 4
_CENSUSES_BETWEEN_WALKS = 4
_EXPLAINED_SHARE = 0.5
# A healthy job's start looks the same. So a pause of a walk is taken only while those so far took less than this.
_WALKS_SECONDS = 0.1
_WALKS_SHARE = 0.02  # Of the run, on top of that.


class SteplessCensuses:
    """Takes a census each time that memory has risen by a share of its growth so far, and none during imports."""

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes, census: CensusTaker) -> None:
        self._recorder = recorder
        self._live_bytes = live_bytes
        self._census = census
        self.taken = 0
        self._first_held: int | None = None  # The bytes of the first census's holders.
        self._next_walk = _CENSUSES_BEFORE_A_WALK  # The number of the census that the next one may follow.
        self._wants_a_walk = False
        self._seconds_walked = 0.0
        self._least_rise = _LEAST_RISE
        self._modules = 0
        self._quiet_polls = 0
        self._base = 0  # The live bytes after the last library's import. 0: not read yet.
        self._highest = 0  # The live bytes at the last census.

    def skip_the_wait(self) -> None:
        """Say that the imports so far are over, as they are in a process that is watched only from its middle on."""
        self._modules = len(sys.modules)
        self._quiet_polls = _QUIET_POLLS

    def spare_a_fork(self) -> None:
        """Say that the process shares its pages. A census makes it copy those that it touches, about 20 MB."""
        self._least_rise = _LEAST_RISE_IN_A_FORK
        self._census.copies.are_counted = True

    def poll(self) -> None:
        """Ask the main thread for a census if one is due. If it has not answered by the next poll, take it here."""
        if pending_calls.withdraw(self._take_guarded):  # The main thread waits, so it will drop nothing meanwhile.
            self.take()
        if pending_calls.withdraw(self._walk):
            self._walk()
        elif self._wants_a_walk and self._seconds_walked <= _WALKS_SECONDS + _WALKS_SHARE * self._recorder.now():
            pending_calls.on_main_thread(self._walk)
        self._notice_imports()
        if self._quiet_polls < _QUIET_POLLS:
            return
        level = self._live_bytes.live()
        if not self._base:
            self._base = level
            self._highest = level
        elif level - self._highest > max(self._least_rise, _LEAST_SHARE_OF_THE_GROWTH * (self._highest - self._base)):
            self._highest = level
            pending_calls.on_main_thread(self._take_guarded)

    def take(self) -> None:
        self.taken += 1
        if self.taken == _CENSUSES_THAT_SHOW_GROWTH:
            self._recorder.sources.record_all()
        census = self._recorder.guard("census", self._census.take, threading.main_thread().ident, False)
        if census is not None:
            census.stepless = True
            self._recorder.add(census)
            self._see_what_is_explained(census)

    def _see_what_is_explained(self, census: records.Census) -> None:
        held = sum(holder.bytes for holder in census.holders if holder.parent is None)
        if self._first_held is None:
            self._first_held = held
        is_explained = held - self._first_held >= _EXPLAINED_SHARE * (self._highest - self._base)
        if self.taken >= self._next_walk and not is_explained:
            self._next_walk = self.taken + _CENSUSES_BETWEEN_WALKS
            self._wants_a_walk = True

    def _walk(self) -> None:
        """Walk the whole heap for one pause."""
        self._wants_a_walk = False  # So that no poll asks for a second pause in the middle of this one.
        main_thread = threading.main_thread().ident
        began = thread_time()
        self._wants_a_walk = bool(self._recorder.guard("whole heap", self._census.walk_the_whole_heap, main_thread))
        self._seconds_walked += thread_time() - began

    def _take_guarded(self) -> None:
        self._recorder.guard("census", self.take)

    def _notice_imports(self) -> None:
        new_modules = len(sys.modules) - self._modules
        self._modules += new_modules
        self._quiet_polls += 1
        if new_modules:
            self._quiet_polls = 0
        if new_modules > _MODULES_OF_A_LIBRARY:
            self._base = 0
