"""Child processes that grow for as long as they live, and are replaced. The job's memory is then a saw."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.timeline import Point
from leaklab.model.units import counted, size


@dataclass(frozen=True)
class GrowthUntilRestart:
    """The life of the children in which they gained most."""

    gain: float
    steps: int
    highest: int  # The bytes of all children, in any life.

    def sentence(self) -> str:
        return (
            f"The workers gain {size(self.gain)} in {counted(self.steps, 'step')}, "
            "and give it back only when they end. Workers that live longer need more."
        )


def find(evidence: Evidence) -> GrowthUntilRestart | None:
    """Return the growth of children that have been replaced or have ended, if it is large."""
    if not evidence.timeline.clocks:  # Without steps, one task of a child's cannot be told from many.
        return None
    ended = _lives(evidence.points)[:-1]
    life = max(filter(_keeps_growing, ended), key=_gain, default=None)
    if life is None or _gain(life) < thresholds.LARGE_GROWTH:
        return None
    highest = max(point.sample.children for point in evidence.points)
    return GrowthUntilRestart(_gain(life), life[-1].step - life[0].step, highest)


def _lives(points: list[Point]) -> list[list[Point]]:
    """Cut the points at each deep fall of the children's memory. A life begins once there are children."""
    lives: list[list[Point]] = [[]]
    for point in points:
        if lives[-1] and point.sample.children < thresholds.RESTART_SHARE * lives[-1][-1].sample.children:
            lives.append([])
        if point.sample.children:
            lives[-1].append(point)
    return lives


def _gain(life: list[Point]) -> float:
    return life[-1].sample.children - life[0].sample.children


def _keeps_growing(life: list[Point]) -> bool:
    steps = [point.step for point in life]
    sizes = [point.sample.children for point in life]
    if steps[-1] - steps[0] < thresholds.FEWEST_STEPS:
        return False
    halfway = (steps[0] + steps[-1]) / 2
    later_sizes = {held for step, held in zip(steps, sizes, strict=True) if step >= halfway}
    later_gain = sizes[-1] - float(np.interp(halfway, steps, sizes))
    return len(later_sizes) >= thresholds.FEWEST_RISES and later_gain >= thresholds.LATER_GAIN_SHARE * _gain(life)
