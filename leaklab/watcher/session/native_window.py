"""A few whole steps under memray's Tracker, and the wait for what its reader finds."""

from __future__ import annotations

import time
from time import perf_counter
from typing import Callable

from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.native.capture import LONGEST_READING_SECONDS, Capture
from leaklab.watcher.native.tracker import Tracking

_FEWEST_STEPS = 2  # One in which blocks are made, and one that they must outlive.
_LATE_PART = 3  # The last of so many parts of the steps only shows what stays.
_ENOUGH_SECONDS = 1.5
_ENOUGH_BYTES = 24 * MB  # Of the capture, which takes the longer to read.
_MOST_BYTES = 64 * MB  # It may lie in tmpfs, which is memory.


class NativeWindow:
    """It ends after `steps`, or sooner if that is slow. After `seconds` it ends even in the middle of a step."""

    def __init__(self, recorder: Recorder, live: Callable[[], int], steps: int, seconds: float) -> None:
        self._recorder = recorder
        self._live = live
        self._steps_wanted = steps
        self._seconds = seconds
        self._capture = Capture()
        self._tracking = Tracking(self._capture.path)
        self._ends: list[tuple[int, float]] = []  # The steps so far and the time of day, as each step ended.
        self._record = records.NativeWindow(round(recorder.now(), 4), steps=0, growth=0, stayed=0)
        self._live_before = 0
        self._began = perf_counter()
        self._closed_at = 0.0

    @property
    def seconds_open(self) -> float:
        return (self._closed_at or perf_counter()) - self._began

    def must_close(self) -> bool:
        """Whether it has had to give way to the program, or costs too much to let the step finish."""
        return not self._tracking.is_on or self.seconds_open > self._seconds or self._capture.size > _MOST_BYTES

    def start(self) -> None:
        self._live_before = self._live()
        self._tracking.start()
        self._began = perf_counter()

    def stepped(self, steps: int) -> bool:
        """Note that so many steps have ended since it opened. Return True if it should close."""
        if self._tracking.is_on:
            self._ends.append((steps, time.time()))
        has_cost_enough = self.seconds_open > _ENOUGH_SECONDS or self._capture.size > _ENOUGH_BYTES
        is_enough = steps >= self._steps_wanted or has_cost_enough
        return self.must_close() or (is_enough and len(self._ends) >= _FEWEST_STEPS)

    def close(self, folder_of_memray: str) -> bool:
        """Stop, and have the capture read. Return False if it has not seen a whole step."""
        self._tracking.stop()
        self._closed_at = perf_counter()
        if not self._ends:
            return False
        late = max(len(self._ends) // _LATE_PART, 1)
        steps, made_before = self._ends[max(len(self._ends) - late - 1, 0)]
        self._record.steps = steps
        self._record.growth = (self._live() - self._live_before) * steps // self._ends[-1][0]
        known_files = [file for file, is_the_users in user_code.USER_FILES.copy().items() if is_the_users]
        question = {"made_before": made_before, "user_files": known_files + user_code.user_files()}
        self._capture.have_it_read(question, folder_of_memray)
        return True

    def result(self) -> records.NativeWindow | None:
        """Return what the reader has found, once it has."""
        answer = self._capture.answer()
        if answer is None and perf_counter() - self._closed_at > LONGEST_READING_SECONDS:
            raise Unsupported("its capture was not read in time")
        if answer is None:
            return None
        if "error" in answer:
            raise Unsupported(f"its capture could not be read: {answer['error']}")
        self._record.stayed = answer["stayed"]
        for fields in answer["owners"]:
            owner = records.NativeOwner(**fields)
            owner.frames = [records.NativeFrame(*frame) for frame in owner.frames]
            if owner.site is not None:
                owner.site = self._recorder.site(Site(*owner.site))
            self._record.owners.append(owner)
        return self._record

    def discard(self) -> None:
        self._tracking.stop()
        self._capture.close()
