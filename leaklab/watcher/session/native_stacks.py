"""Decides when unexplained growth is worth a window under memray, and whether the job can bear one."""

from __future__ import annotations

import os
import sys
import threading
import time

from leaklab.model.units import GB, MB
from leaklab.recording import records
from leaklab.system import limits
from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.native import capture, tracker
from leaklab.watcher.probes.live_bytes import LiveBytes
from leaklab.watcher.session.native_window import NativeWindow
from leaklab.watcher.steps.clocks import LiveClock

# When a window is due.
_FIRST_GROWTH = 16 * MB  # Warm-up seldom reaches this.
_GROWTH_BETWEEN_WINDOWS = 3  # Times the growth at the last one.
_FEWEST_CLIMBS = 4  # Samples that were higher than all before. One jump is no growth.
_LEAST_CLIMB = 64_000  # Bytes.
_MOST_WINDOWS = 6
_SHARE_OF_THE_RUN = 0.02  # After the first, windows are open for no more of the time than this.

# How long it is.
_FEWEST_STEPS = 30
_WANTED_GROWTH = 6 * MB
_CLIMBS_IN_A_WINDOW = 4  # Memory that comes once an epoch needs several epochs.
_LONGEST_SECONDS = 12.0  # Or that share of the run, if it is more. It keeps five minutes within 5%.
_STEPS_THAT_MUST_FIT = 3  # Into those seconds, at their usual pace.

# What it needs.
_ROOM_IN_MEMORY = 1 * GB  # For the reader, which shares the job's limits.
_ROOM_ON_DISK = 256 * MB  # memray complains on the program's stderr when it cannot write.
_LONGEST_WAIT_SECONDS = 30.0  # For the reader, when the steps have ended.
_POLL_SECONDS = 0.05


class NativeStacks:
    """Opens and closes the windows, and records what their readers find. Any thread may call it."""

    name: ProbeName = "native stacks"

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes) -> None:
        self._recorder = recorder
        self._live_bytes = live_bytes
        self._lock = threading.RLock()
        self._folder_of_memray: str | None = None  # Once it is loaded.
        self._open: NativeWindow | None = None
        self._being_read: NativeWindow | None = None
        self._clock: LiveClock | None = None  # The one whose steps the open window counts.
        self._first_count = 0
        self._windows = 0
        self._seconds_open = 0.0
        self._due_growth = _FIRST_GROWTH
        self._highest_growth = 0
        self._climbs = 0
        self.own_bytes = 0  # What loading memray took.
        self.has_found_a_line = False  # Most of what stayed in the last window was native, and had a line.

    @property
    def is_open(self) -> bool:
        return self._open is not None

    def consider(self, clock: LiveClock, growth: int, is_unexplained: bool) -> bool:
        """Take in the growth up to a sample. Return True if this step was used to get ready, or to open a window."""
        if growth <= self._highest_growth + _LEAST_CLIMB:
            return False
        self._highest_growth = growth
        self._climbs += 1
        if not (is_unexplained and self._is_due(growth)):
            return False
        with self._lock:
            return bool(self._recorder.guard(self.name, self._try_to_open, clock, growth))

    def stepped(self, clock: LiveClock) -> None:
        """Tell the open window of a tick, and close it if it has seen enough."""
        with self._lock:
            window = self._open
            if window is None or clock is not self._clock:
                return
            if self._recorder.guard(self.name, window.stepped, clock.count - self._first_count) is not False:
                self.close()

    def poll(self) -> None:
        """Close a window that cannot wait for its step, and record one that has been read."""
        if self._open is None and self._being_read is None:
            return
        with self._lock:
            opened = self._open
            if opened is not None and self._recorder.guard(self.name, opened.must_close) is not False:
                self.close()
            window = self._being_read
            if window is not None and self._recorder.guard(self.name, self._is_awaited, window) is not True:
                self._being_read = None
                window.discard()

    def close(self) -> None:
        """End the open window, and have it read."""
        with self._lock:
            window = self._open
            if window is None:
                return
            try:
                if self._recorder.guard(self.name, window.close, self._folder_of_memray):
                    self._being_read = window
            finally:
                self._seconds_open += window.seconds_open
                self._open = None
                if self._being_read is not window:
                    window.discard()

    def finish(self, may_wait: bool) -> None:
        """Record the window that is being read, if that is done soon."""
        deadline = time.monotonic() + may_wait * _LONGEST_WAIT_SECONDS
        tracker.stop_watching_imports()
        self.poll()
        while self._being_read is not None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            self.poll()
        window, self._being_read = self._being_read, None
        if window is not None:
            window.discard()
            self._explain("the job ended before they had been read")

    def forget(self) -> None:
        """Close the files in a forked process, which would keep them for as long as it lives."""
        for window in filter(None, [self._open, self._being_read]):
            window.discard()
        self._open = None
        self._being_read = None

    def _is_due(self, growth: int) -> bool:
        if growth < self._due_growth or self._climbs < _FEWEST_CLIMBS or self._windows >= _MOST_WINDOWS:
            return False
        return self._being_read is None and self._seconds_open <= _SHARE_OF_THE_RUN * self._recorder.now()

    def _longest_seconds(self) -> float:
        return max(_LONGEST_SECONDS, _SHARE_OF_THE_RUN * self._recorder.now())

    def _try_to_open(self, clock: LiveClock, growth: int) -> bool:
        if user_code.is_importing(sys._getframe()):
            return False
        obstacle = self._obstacle(clock)
        if obstacle is not None:
            self._explain(obstacle)
            self._due_growth = _GROWTH_BETWEEN_WINDOWS * growth
            return False
        if self._folder_of_memray is None:
            before = self._live_bytes.live()
            tracker.load()
            self.own_bytes = max(self._live_bytes.live() - before, 0)
            self._folder_of_memray = tracker.folder_of_memray()
            return True  # The start waits for the next sample, since both together could pause the job for a second.
        self._windows += 1
        self._due_growth = _GROWTH_BETWEEN_WINDOWS * growth
        steps_for_the_growth = clock.count * _WANTED_GROWTH // growth
        steps_for_the_climbs = clock.count * _CLIMBS_IN_A_WINDOW // self._climbs
        steps = max(_FEWEST_STEPS, steps_for_the_growth, steps_for_the_climbs)
        window = NativeWindow(self._recorder, self._live_bytes.live, steps, self._longest_seconds())
        self._clock = clock
        self._first_count = clock.count
        self._open = window
        try:
            window.start()
        except BaseException:
            self._open = None
            window.discard()
            raise
        return True

    def _obstacle(self, clock: LiveClock) -> str | None:
        seconds_a_step = (clock.last - clock.first) / clock.count
        if _STEPS_THAT_MUST_FIT * seconds_a_step > self._longest_seconds():
            return "steps as slow as these are tracked only in a longer run"
        malloc = self._live_bytes.malloc
        if sys.platform != "linux" or malloc is None or malloc.name != "glibc":
            return "they need Linux and glibc's malloc"
        clash = tracker.clash()
        if clash is not None:
            return f"the program uses {clash}, which the tracking would disturb"
        if tracker.folder_of_memray() is None:
            return "memray is not installed beside the job (pip install memray)"
        if not (os.path.basename(sys.executable).startswith("python") and os.access(capture.SHELL, os.X_OK)):
            return "no Python could be started to read them"
        return _lack_of_room(self._live_bytes.resident.read().anon)

    def _is_awaited(self, window: NativeWindow) -> bool:
        """Record a window if it has been read. Return True if it has not."""
        record = window.result()
        if record is None:
            return True
        placed = sum(owner.bytes for owner in record.owners if owner.sort == "native" and owner.site)
        self.has_found_a_line = 2 * placed > max(record.stayed, record.growth)
        self._recorder.add(record)
        return False

    def _explain(self, why: str) -> None:
        self._recorder.add(records.NoNativeWindow(why))


def _lack_of_room(in_use: int) -> str | None:
    import resource

    disk = os.statvfs(capture.folder())
    largest_file, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    if disk.f_bavail * disk.f_frsize < _ROOM_ON_DISK or 0 <= largest_file < _ROOM_ON_DISK:
        return "there was too little room for a temporary file"
    for limit in limits.limits_of(os.getpid(), os.environ):
        if limit.source == "address-space":
            return "the job's address space is limited"
        if limit.bytes - limit.others - in_use < _ROOM_IN_MEMORY:
            return "too little memory was free to read them"
    return None
