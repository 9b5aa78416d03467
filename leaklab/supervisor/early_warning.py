"""Decides when to give the one early warning that memory will run out before the job's work does."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from leaklab.supervisor.reporter import Reporter

if TYPE_CHECKING:
    from leaklab.analysis.diagnosis import Diagnosis

_FIRST_LOOK_SECONDS = 5.0  # Before that there are too few samples for a trend.
_GAP_SHARE = 0.5  # Of the run so far: looks get rarer as the run gets longer.
_LONGEST_GAP_SECONDS = 900.0  # So that a leak which begins late is still seen in time.
_LEAST_GROWTH = 1.01  # Times the resident size at the last diagnosis, which is not free.
# Nor is a job diagnosed that has gained less than these bytes since this share of the time of the look.
_LEAST_RECENT_RISE = 250_000
_SHORTLY_BEFORE = 0.7
_URGENT_GAPS = 3  # With fewer gaps left than this, a second look might come too late.
_URGENT_SECONDS = 60.0  # With more time left, a process that may only be starting is not warned yet.
_HORIZON_SECONDS = 48 * 3600  # For a job that does not say how long it means to run.


class EarlyWarning:
    """Warns once. Warm-up must not use that up, so it takes two looks in a row, if there is time."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._next_look = _FIRST_LOOK_SECONDS
        self._diagnosed_resident = 0
        self._shortly_before: int | None = None  # The resident bytes then.
        self._suspected = False
        self._warned = False

    def poll(self, now: float, resident: int) -> None:
        """Look at the run if that is due. `now` is in seconds since it began."""
        if self._shortly_before is None and self._next_look * _SHORTLY_BEFORE <= now < self._next_look:
            self._shortly_before = resident
        if self._warned or now < self._next_look:
            return
        gap = min(_GAP_SHARE * now, _LONGEST_GAP_SECONDS)
        self._next_look = now + gap
        earlier, self._shortly_before = self._shortly_before, None
        is_at_rest = earlier is not None and resident - earlier < _LEAST_RECENT_RISE
        if is_at_rest or resident < _LEAST_GROWTH * self._diagnosed_resident:
            return
        self._diagnosed_resident = resident
        with contextlib.suppress(Exception):
            self._look(gap)

    def _look(self, gap: float) -> None:
        diagnosis = self._reporter.diagnose()
        seconds_left = seconds_until_it_fails(diagnosis)
        if seconds_left is None:
            self._suspected = False
        elif self._suspected or seconds_left < _URGENT_GAPS * gap:
            self._warned = True
            self._reporter.warn(diagnosis.result)
        else:
            self._suspected = True


def seconds_until_it_fails(diagnosis: Diagnosis) -> float | None:
    """Return the time until memory runs out, or None if the job may well finish first."""
    from leaklab.analysis import start_up  # The supervisor stays small until it has to diagnose.

    recording = diagnosis.unmasked_recording
    result = diagnosis.result
    forecast = result.forecast
    if forecast.steps_to_limit is None or forecast.seconds_to_limit is None:
        return None
    if result.verdict != "leak" and forecast.plateau_bytes is None:
        return None  # It has a ceiling, which may well fit.
    if not diagnosis.timeline.clocks and "tensorflow" in recording.environment:
        return None  # Buffers fill before the first step ends.

    is_starting = start_up.age_if_young(recording, diagnosis.timeline) is not None
    if is_starting and forecast.seconds_to_limit > _URGENT_SECONDS:
        return None

    if plan := diagnosis.outlook.plan:
        finishes_first = plan.steps - result.steps <= forecast.steps_to_limit
    else:
        finishes_first = forecast.seconds_to_limit >= _HORIZON_SECONDS
    if finishes_first:
        return None
    return forecast.seconds_to_limit
