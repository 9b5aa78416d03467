"""Decides when to give the one early warning that memory will run out before the job's work does."""

from __future__ import annotations

import contextlib

from leaklab.supervisor.messages import Announcer
from leaklab.supervisor.outputs import Snapshot

_FIRST_LOOK_SECONDS, _LONGEST_GAP_SECONDS = 5.0, 900.0
_HORIZON_SECONDS = 48 * 3600  # For a job that does not say how long it means to run.


class Doom:
    def __init__(self, announcer: Announcer) -> None:
        self._announcer = announcer
        self._look_at = _FIRST_LOOK_SECONDS
        self._resident = 0
        self._suspected = self._warned = False

    def poll(self, now: float, resident: int) -> None:
        """There is one warning, and warm-up must not use it up: it takes two looks in a row, if there is time."""
        if self._warned or now < self._look_at:
            return
        gap = min(now / 2, _LONGEST_GAP_SECONDS)
        self._look_at = now + gap
        if resident < 1.01 * self._resident:  # A diagnosis is not free.
            return
        self._resident = resident
        with contextlib.suppress(Exception):
            run = self._announcer.snapshot()
            left = _seconds_left(run)
            self._warned = left is not None and (self._suspected or left < 3 * gap)
            self._suspected = left is not None
            if self._warned:
                self._announcer.warn(run)


def _seconds_left(run: Snapshot) -> float | None:
    """None unless the job will not finish."""
    from leaklab.analysis.plan import planned_steps  # It brings numpy, which the parent is slow to start with.

    diagnosis = run._current()
    recording, timeline, result = diagnosis.unmasked_recording, diagnosis.timeline, diagnosis.result
    forecast = result.forecast
    if forecast.steps_to_limit is None or forecast.seconds_to_limit is None:
        return None
    if result.verdict != "leak" and forecast.plateau_bytes is None:  # It has a ceiling, which may well fit.
        return None
    if not timeline.clocks and "tensorflow" in recording.environment:  # Buffers fill before the first step ends.
        return None
    if planned := planned_steps(recording, timeline):
        return forecast.seconds_to_limit if forecast.steps_to_limit < planned - result.steps else None
    return forecast.seconds_to_limit if forecast.seconds_to_limit < _HORIZON_SECONDS else None
