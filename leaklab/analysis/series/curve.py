"""An amount over the steps of a run."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from leaklab.analysis.series import trend

_DENSE = 12


class Series:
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
        return np.interp(np.fromiter(steps, dtype=float), self.steps, self.values)

    @property
    def last(self) -> float:
        return float(self.values[-1])

    @property
    def added(self) -> float:
        return float(self.values[-1] - self.values[0])

    def gain(self, start: float, end: float) -> float:
        """What it gained between two steps: by its slope where it has readings enough, which smooths a staircase."""
        inside = (self.steps >= start) & (self.steps <= end)
        if inside.sum() < _DENSE:
            return self.at(end) - self.at(start)
        return trend.slope(list(zip(self.steps[inside], self.values[inside], strict=True))) * (end - start)

    def rises(self, start: float) -> int:
        """How many of its readings from `start` on are higher than all before them."""
        highest = np.maximum.accumulate(self.values)
        return int(np.sum((np.diff(highest) > 0) & (self.steps[1:] >= start)))

    def wavers(self) -> bool:
        """Whether it falls again and again, by more than it gains: from end to end, and from half to half."""
        deepest = np.sort(-np.diff(self.values))[-3:]
        if len(deepest) < 3 or deepest[0] <= 0:
            return False
        early, late = np.array_split(self.values, 2)
        return bool(max(self.added, 2 * (np.median(late) - np.median(early))) < deepest.sum())

    def continued(self, end: float, most: float | None = None) -> Series:
        """Carried on to `end` at its latest pace. Censuses are rare, and the last is seldom at the last step."""
        if len(self.steps) < 2 or self.steps[-1] >= end:
            return self
        since = min(self.steps[-2], 0.7 * self.steps[-1])
        pace = max(self.last - self.at(since), 0) / (self.steps[-1] - since)
        value = self.last + pace * (end - self.steps[-1])
        return Series([*zip(self.steps, self.values, strict=True), (end, min(value, most or value))])
