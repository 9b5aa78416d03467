"""Places a run's points along a chart, and thins them to as many as can be seen."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.report.chart import AxisName

MOST_POINTS = 300  # About one for every two pixels of a chart's width.

_Item = TypeVar("_Item")


class ChartAxis:
    """The horizontal axis, in steps or in seconds."""

    def __init__(self, timeline: Timeline, name: AxisName) -> None:
        self.name = name
        known = timeline.points[:1] + timeline.stepped
        self._times = [point.t for point in known]
        self._steps = [point.step for point in known]

    def of_times(self, times: Sequence[float]) -> list[float]:
        if self.name == "step" and times:
            return list(np.interp(times, self._times, self._steps))
        return list(times)

    def of_points(self, points: Sequence[Point]) -> list[float]:
        return self.of_times([point.t for point in points])

    def of_steps(self, steps: Sequence[int]) -> list[float]:
        if self.name == "step":
            return list(steps)
        return list(np.interp(steps, self._steps, self._times))


def thinned(items: list[_Item], most: int = MOST_POINTS) -> list[_Item]:
    """Return at most so many items, evenly spread, with the first and the last."""
    if len(items) <= most:
        return items
    indexes = np.linspace(0, len(items) - 1, most).round().astype(int)
    return [items[index] for index in indexes]


def thinned_with_peaks(points: list[Point], peak: Callable[[Point], float]) -> tuple[list[Point], list[float]]:
    """Return fewer points, and for each the highest peak of those that it stands for."""
    kept = thinned(points)
    times = [point.t for point in kept]
    peaks = [peak(point) for point in kept]
    for point in points:
        index = bisect.bisect_left(times, point.t)
        peaks[index] = max(peaks[index], peak(point))
    return kept, peaks
