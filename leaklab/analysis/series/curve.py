"""An amount over the steps of a run."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.series import trend


class Series:
    """Readings by step, with straight lines between them. An empty one is zero throughout."""

    def __init__(self, readings: Iterable[tuple[float, float]] = ()) -> None:
        by_step = dict(readings) or {0: 0.0}
        self.steps = np.array(sorted(by_step), dtype=float)
        self.values = np.array([by_step[step] for step in sorted(by_step)], dtype=float)

    def __add__(self, other: Series) -> Series:
        steps = np.union1d(self.steps, other.steps)
        return Series(zip(steps, self.at_each(steps) + other.at_each(steps), strict=True))

    def __mul__(self, factor: float) -> Series:
        return Series(zip(self.steps, self.values * factor, strict=True))

    def less(self, amount: float) -> Series:
        return Series(zip(self.steps, self.values - amount, strict=True))

    def at(self, step: float) -> float:
        return float(np.interp(step, self.steps, self.values))

    def at_each(self, steps: Iterable[float]) -> trend.Array:
        return np.asarray(np.interp(np.fromiter(steps, dtype=float), self.steps, self.values))

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def added(self) -> float:
        """The difference from its first reading to its last."""
        return float(self.values[-1] - self.values[0])

    def gain(self, start: float, end: float) -> float:
        """Return what it gained between two steps: by its slope where that can be fitted, which smooths a staircase."""
        inside = (self.steps >= start) & (self.steps <= end)
        if inside.sum() < thresholds.FEWEST_POINTS_FOR_A_SLOPE:
            return self.at(end) - self.at(start)
        return trend.slope(list(zip(self.steps[inside], self.values[inside], strict=True))) * (end - start)

    def gain_from_a_knee(self, start: float, end: float) -> float:
        """Return what it gained in a rise that began at `start`.

        A line from a reading long before puts much of that gain too early, so the readings inside give the pace.
        """
        inside = self.steps[self.steps >= start]
        earlier = self.values[self.steps < start]
        if not 2 <= len(inside) < thresholds.FEWEST_POINTS_FOR_A_SLOPE or not len(earlier):
            return self.gain(start, end)
        pace = (self.at(inside[-1]) - self.at(inside[0])) / (inside[-1] - inside[0])
        before_the_first = min(pace * (inside[0] - start), self.at(inside[0]) - earlier[-1])
        return max(float(self.at(end) - self.at(inside[0]) + before_the_first), self.gain(start, end))

    def rises(self, start: float) -> int:
        """Count the readings from `start` on that are higher than all before them."""
        highest = np.maximum.accumulate(self.values)
        return int(np.sum((np.diff(highest) > 0) & (self.steps[1:] >= start)))

    def wavers(self) -> bool:
        """Whether it falls again and again, by more than it gains: from end to end, and from half to half."""
        deepest_falls = np.sort(-np.diff(self.values))[-thresholds.FEWEST_FALLS :]
        if len(deepest_falls) < thresholds.FEWEST_FALLS or deepest_falls[0] <= 0:
            return False
        early, late = np.array_split(self.values, 2)
        gained = max(self.added, 2 * (np.median(late) - np.median(early)))
        return bool(gained < deepest_falls.sum())

    def continued(self, end: float, most: float | None = None) -> Series:
        """Carry it on to `end` at its latest pace. Censuses are rare, and the last is seldom at the last step."""
        last_step = self.steps[-1]
        if len(self.steps) < 2 or last_step >= end:
            return self
        since = min(self.steps[-2], thresholds.LATEST_PACE_FROM * last_step)
        pace = max(self.last - self.at(since), 0) / (last_step - since)
        value = self.last + pace * (end - last_step)
        if most:
            value = min(value, most)
        return Series([*zip(self.steps, self.values, strict=True), (end, value)])
