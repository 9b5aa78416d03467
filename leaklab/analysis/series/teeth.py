"""The crest of a sawtooth: the line through the tops of its teeth, which is what has to fit in memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.series.robust import Array, slope_of


@dataclass(frozen=True)
class Crest:
    """The tops of two teeth or more."""

    x: Array
    y: Array
    least_rise: float  # Teeth that differ by less are even.

    @property
    def span(self) -> float:
        return float(self.x[-1] - self.x[0])

    @property
    def rate(self) -> float:
        return slope_of(self.x, self.y)

    @property
    def scatter(self) -> float:
        return float(np.std(self.y - self.rate * self.x))

    @property
    def floor(self) -> float:
        """The least rate that is no chance. A few teeth of random heights often lie on a line."""
        if len(self.x) < thresholds.FEWEST_TEETH:
            return np.inf
        times = thresholds.SEEN_TIMES_THE_SCATTER + thresholds.FEW_TEETH_TIMES_THE_SCATTER / (len(self.x) - 2)
        return max(self.least_rise, times * self.scatter) / self.span

    def grows(self) -> bool:
        """Whether the tops lie on a rising line, the later ones too."""
        later = slice(len(self.x) // 2, None)
        if self.rate <= self.floor:
            return False
        return slope_of(self.x[later], self.y[later]) > self.rate / thresholds.CHANGE_OF_RATE_TIMES

    def may_grow(self) -> bool:
        """Whether the tops rise by much, above their scatter, and the highest is among the last."""
        if self.rate * self.span < max(2 * self.least_rise, thresholds.SEEN_TIMES_THE_SCATTER * self.scatter):
            return False
        earlier, later = np.array_split(self.y, [len(self.y) - max(len(self.y) // 3, 1)])
        return bool(later.max() > earlier.max() + self.least_rise / 2)


def crest_of(x: Array, y: Array, smooth: Array, tooth: float, smallest_rise: float) -> Crest | None:
    """Return the crest of a series whose largest tooth is `tooth`, or None unless it is a saw to its end."""
    if tooth < smallest_rise:
        return None
    smooth_tops = tops_of(smooth.tolist(), thresholds.SMALLEST_TOOTH_SHARE * tooth)
    tops = [top + int(np.argmax(y[top : top + 2])) for top in smooth_tops]  # Smoothing takes the tip off a tooth.
    if len(tops) < 2 or x[-1] - x[tops[-1]] > thresholds.STILL_TIMES_THE_PAUSE * np.diff(x[tops]).max():
        return None
    return Crest(x[tops], y[tops], max(smallest_rise, thresholds.EVEN_TEETH_SHARE * tooth))


def tops_of(values: list[float], depth: float) -> list[int]:
    """Return the highest reading between each rise and the next fall of `depth`."""
    tops: list[int] = []
    top = None
    bottom = values[0]
    for index, value in enumerate(values):
        if top is None:
            bottom = min(bottom, value)
            if value > bottom + depth:
                top = index
        elif value > values[top]:
            top = index
        elif value < values[top] - depth:
            tops.append(top)
            top = None
            bottom = value
    if tops and top is not None and values[top] > values[tops[-1]] + depth:
        tops.append(top)  # The last tooth is unfinished, but has already outgrown the one before.
    return tops
