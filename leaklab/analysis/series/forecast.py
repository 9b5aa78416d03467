"""When resident memory meets the limit, or where it levels off."""

from __future__ import annotations

import itertools

import numpy as np

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series import trend
from leaklab.analysis.series.timeline import Point
from leaklab.model.result import Forecast

_BEFORE_A_CENSUS = 0.1  # Seconds. Types are counted, and libraries scanned, in the steps just before one.


def resident_rate(evidence: Evidence, live_rate: float) -> float:
    """Resident memory lags while a leak fills holes, and jumps in warm-up, so it counts only near the live rate."""
    tail = [point for point in evidence.points if point.step >= max(evidence.start, evidence.end / 2)]
    fitted = trend.slope([(point.step, point.rss) for point in tail])
    straight = len(tail) >= 6 and np.std([p.rss - fitted * p.step for p in tail]) < 0.05 * fitted * evidence.span
    in_all = evidence.growth.rate
    return live_rate * fitted / in_all if straight and in_all > 0 and in_all <= fitted <= 2.2 * in_all else live_rate


def seconds_per_step(evidence: Evidence) -> tuple[float, float, float]:
    """The pace of the later steps, with that of their fastest and slowest third."""
    tail = [point for point in evidence.points if point.step >= evidence.first + (evidence.end - evidence.first) / 4]
    if len(tail) < 2:
        return 0.0, 0.0, 0.0
    gaps = list(itertools.pairwise(tail))
    undisturbed = [(before, after) for before, after in gaps if not _was_probed(before, after, evidence)]
    gaps = undisturbed if len(undisturbed) >= max(len(gaps) / 4, 3) else gaps
    steps, times = np.cumsum([(0, 0), *((b.step - a.step, b.t - a.t) for a, b in gaps)], axis=0).T
    edges = np.linspace(steps[0], steps[-1], 4)
    thirds = np.diff(np.interp(edges, steps, times)) / np.diff(edges)
    return float(thirds.mean()), float(thirds.min()), float(thirds.max())


def _was_probed(before: Point, after: Point, evidence: Evidence) -> bool:
    """Censuses and windows slow the first seconds of a run by much, and the rest of it hardly at all."""
    if any(before.t <= census["t"] <= after.t + _BEFORE_A_CENSUS for _, census in evidence.censuses):
        return True
    ends = ((evidence.timeline.step_at(window["t"]), window) for window in evidence.recording.all("window"))
    return any(before.t <= window["t"] and after.step >= end - window["steps"] for end, window in ends)


def forecast(evidence: Evidence, limit: int | None, rate: float, to_come: float | None, headroom: float) -> Forecast:
    """`rate` and `to_come` are in resident bytes. `to_come` is None where the growth has no known end."""
    result = Forecast(limit)
    if not evidence.points:
        return result
    now = evidence.points[-1].rss + headroom
    if to_come is not None:
        result.plateau_bytes = round(now + to_come)
    if limit and rate > 0 and (result.plateau_bytes is None or result.plateau_bytes > limit):
        steps = max(limit - now, 0) / rate
        pace, fastest, slowest = seconds_per_step(evidence)
        growth = evidence.growth
        doubt = min(max(growth.rate_error / growth.rate if growth.rate > 0 else 0, 0.08), 0.6)
        result.steps_to_limit = round(steps)
        result.seconds_to_limit = round(steps * pace, 1)
        result.seconds_range = [round(steps * fastest / (1 + doubt), 1), round(steps * slowest / (1 - doubt), 1)]
    return result
