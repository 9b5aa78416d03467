"""When resident memory meets the limit, or where it levels off."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series import trend
from leaklab.analysis.series.timeline import Point
from leaklab.model.result import Forecast


class Pace(NamedTuple):
    """Seconds a step: over all the later steps, and in their fastest and slowest third."""

    usual: float
    fastest: float
    slowest: float


def resident_rate(evidence: Evidence, live_rate: float) -> float:
    """Return the rate of resident memory that goes with a rate of live bytes.

    Resident memory lags while a leak fills holes, and jumps in warm-up, so it counts only near the live rate.
    """
    tail = [point for point in evidence.points if point.step >= max(evidence.start, evidence.end / 2)]
    if len(tail) < thresholds.FEWEST_RESIDENT_POINTS:
        return live_rate
    fitted = trend.slope([(point.step, point.rss) for point in tail])
    scatter = np.std([point.rss - fitted * point.step for point in tail])
    is_straight = scatter < thresholds.RESIDENT_SCATTER * fitted * evidence.span
    of_all_live = evidence.growth.rate
    if is_straight and 0 < of_all_live <= fitted <= thresholds.MOST_RESIDENT_OVERHEAD * of_all_live:
        return live_rate * fitted / of_all_live
    return live_rate


def pace_of(evidence: Evidence) -> Pace:
    """Return the pace after warm-up, without the steps that leaklab itself slowed."""
    warmed_up = evidence.first + (evidence.end - evidence.first) * thresholds.WARM_UP_SHARE
    tail = [point for point in evidence.points if point.step >= warmed_up]
    if len(tail) < 2:
        return Pace(0.0, 0.0, 0.0)
    gaps = list(itertools.pairwise(tail))
    undisturbed = [(before, after) for before, after in gaps if not _was_probed(before, after, evidence)]
    if len(undisturbed) >= max(len(gaps) * thresholds.UNDISTURBED_SHARE, thresholds.FEWEST_UNDISTURBED):
        gaps = undisturbed
    steps = np.cumsum([0, *(after.step - before.step for before, after in gaps)])
    times = np.cumsum([0, *(after.t - before.t for before, after in gaps)])
    edges = np.linspace(steps[0], steps[-1], 4)
    thirds = np.diff(np.interp(edges, steps, times)) / np.diff(edges)
    return Pace(float(thirds.mean()), float(thirds.min()), float(thirds.max()))


def _was_probed(before: Point, after: Point, evidence: Evidence) -> bool:
    """Whether a census or a window fell between two points. They slow a run's first seconds by much."""
    for _, census in evidence.censuses:
        if before.t <= census.t <= after.t + thresholds.SECONDS_BEFORE_A_CENSUS:
            return True
    for window in evidence.recording.windows:
        opened_at = evidence.timeline.step_at(window.t) - window.steps
        if before.t <= window.t and after.step >= opened_at:
            return True
    return False


def forecast(evidence: Evidence, limit: int | None, rate: float, to_come: float | None, headroom: float) -> Forecast:
    """Say where the growth ends. `rate` and `to_come` are resident bytes, and `headroom` is what a step needs."""
    result = Forecast(limit)
    if not evidence.points:
        return result
    now = evidence.points[-1].rss + headroom
    if to_come is not None:
        result.plateau_bytes = round(now + to_come)
    if not limit or rate <= 0 or (result.plateau_bytes is not None and result.plateau_bytes <= limit):
        return result
    steps = max(limit - now, 0) / rate
    pace = pace_of(evidence)
    doubt = _doubt(evidence.growth)
    soonest = steps * pace.fastest / (1 + doubt)
    latest = steps * pace.slowest / (1 - doubt)
    result.steps_to_limit = round(steps)
    result.seconds_to_limit = round(steps * pace.usual, 1)
    result.seconds_range = [round(soonest, 1), round(latest, 1)]
    return result


def _doubt(growth: trend.Trend) -> float:
    """Return the share by which the rate may be wrong."""
    if growth.rate <= 0:
        return thresholds.LEAST_DOUBT
    return min(max(growth.rate_error / growth.rate, thresholds.LEAST_DOUBT), thresholds.MOST_DOUBT)
