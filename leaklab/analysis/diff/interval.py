"""The part of a run between two steps, and the censuses that are nearest to its ends."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.recording import records


@dataclass(frozen=True)
class Interval:
    """Two points of a run, of which `first` is not the later."""

    run: Diagnosis
    first: Point
    second: Point
    censuses: dict[int, records.Census]  # All of the run's, by step.

    @classmethod
    def of(cls, run: Diagnosis, one: int, other: int) -> Interval:
        """Return the interval between two steps, each moved to the nearest that was sampled."""
        first = _point_near(run.timeline, min(one, other))
        second = _point_near(run.timeline, max(one, other))
        return cls(run, first, second, censuses_by_step(run))

    def points_after_the_first(self) -> list[Point]:
        """Return the points whose peaks fall into the interval."""
        points = self.run.timeline.points
        inside = [point for point in points if self.first.t < point.t < self.second.t]
        return [*inside, self.second]

    def nearest_pair(self, steps: Iterable[int]) -> tuple[int, int] | None:
        """Choose the two of some ascending steps that best stand for the interval's ends."""
        candidates = list(steps)
        if len(candidates) < 2 or self.first.step == self.second.step:
            return None
        late = nearest(candidates[1:], self.second.step)
        earlier = [step for step in candidates if step < late]
        return nearest(earlier, self.first.step), late

    def has_ends_among(self, steps: Iterable[int]) -> bool:
        """Whether its ends are two different steps, and both are among these."""
        return self.nearest_pair(steps) == (self.first.step, self.second.step)


def nearest(steps: list[int], wanted: int) -> int:
    return min(steps, key=lambda step: abs(step - wanted))


def censuses_by_step(run: Diagnosis) -> dict[int, records.Census]:
    """Return one census for each step that has any, in the order of the steps."""
    found: dict[int, records.Census] = {}
    for step, census in run.timeline.censuses(run.recording):
        if step in found:
            census = _merged(found[step], census)
        found[step] = census
    return dict(sorted(found.items()))


def _merged(earlier: records.Census, later: records.Census) -> records.Census:
    """Return the later of two censuses of one step, with what only the earlier one looked at."""
    only_earlier = {name: value for name, value in vars(earlier).items() if getattr(later, name) is None}
    merged = replace(later, **only_earlier)
    merged.partial = earlier.partial or later.partial
    return merged


def _point_near(timeline: Timeline, step: int) -> Point:
    candidates = [timeline.points[0], *timeline.stepped]
    return min(candidates, key=lambda point: abs(point.step - step))
