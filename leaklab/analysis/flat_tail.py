"""Asks whether a run has earned its all-clear. "Steady" and "levelled off" both need a flat tail."""

from __future__ import annotations

import math
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.claim import Claim
from leaklab.analysis.doubts import Doubt
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.live_growth import Growth
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.model.units import counted, duration, size


@dataclass(frozen=True)
class Length:
    """A part of a run: in steps, or in seconds where none were found."""

    amount: float
    is_in_steps: bool

    @classmethod
    def of(cls, steps: float, timeline: Timeline) -> Length:
        if timeline.clocks:
            return cls(steps, is_in_steps=True)
        first, last = timeline.stepped[0], timeline.stepped[-1]
        return cls(steps * (last.t - first.t) / (last.step - first.step), is_in_steps=False)

    def __str__(self) -> str:
        if self.is_in_steps:
            return counted(self.amount, "step")
        return duration(self.amount)

    def advice(self) -> str:
        unit = 10 ** max(math.floor(math.log10(max(self.amount, 1))) - 1, 0)
        rounded = Length(math.ceil(self.amount / unit) * unit, self.is_in_steps)
        return f"Run it for {rounded} or more."


@dataclass(frozen=True)
class UndecidedRise:
    """The run ends in a rise that a leak and a harmless shape fit alike, or that is too short to have a shape."""

    bytes: float
    within: Length
    needed: Length

    def sentence(self) -> str:
        return (
            f"memory rose by {size(self.bytes)} in the last {self.within}, "
            f"and this run cannot tell whether that goes on. {self.needed.advice()}"
        )


@dataclass(frozen=True)
class ShortPlateau:
    """A rise has stopped, but for so short a time that it may only have paused."""

    bytes: float
    flat_for: Length
    needed: Length

    def sentence(self) -> str:
        return (
            f"memory rose by {size(self.bytes)} and was flat only for the last {self.flat_for}, "
            f"which may be a pause. {self.needed.advice()}"
        )


@dataclass(frozen=True)
class IdlePlateau:
    """Memory stopped rising when the job stopped working, as it would with a leak too."""

    bytes: float
    flat_seconds: float

    def sentence(self) -> str:
        return (
            f"memory rose by {size(self.bytes)} while the job worked, and was flat for the last "
            f"{duration(self.flat_seconds)}, in which the job fell idle. Watch it while it has work."
        )


@dataclass(frozen=True)
class StillClimbing:
    """All that is known to fill is full, and yet memory grows."""

    bytes: float
    within: Length
    needed: Length

    def sentence(self) -> str:
        return (
            f"what was seen to fill is full, yet memory rose by {size(self.bytes)} in the last {self.within} "
            f"and has not levelled off. {self.needed.advice()}"
        )


@dataclass(frozen=True)
class HighFloor:
    """No growth was seen, but neither would a leak have been that soon ends a job."""

    bytes: float  # What such a leak adds in `within`.
    within: Length
    needed: Length

    def sentence(self) -> str:
        return (
            f"no leak was seen, but memory varies so much that one of {size(self.bytes)} "
            f"in {self.within} would not have shown. {self.needed.advice()}"
        )


def doubt_on(evidence: Evidence, growth: Growth, claims: list[Claim]) -> Doubt | None:
    """Return the reason why a run that does not leak cannot be called steady or levelled off either."""
    is_filling = growth.rate > 0 and growth.to_come != 0
    if growth.is_leak or (is_filling and _share_of([claim for claim in claims if claim.finite], evidence) > 0):
        return None
    if doubt := _idle_plateau(evidence) or _undecided_rise(evidence):
        return doubt
    if is_filling:
        return None
    return _still_climbing(evidence, growth) or _short_plateau(evidence, claims) or _high_floor(evidence, growth)


def _share_of(claims: list[Claim], evidence: Evidence) -> float:
    return sum(claim.gain for claim in claims) / max(evidence.gain, 1)


def _longer_run(evidence: Evidence, times: float = 1.0) -> Length:
    return Length.of(evidence.end * times * thresholds.LONGER_RUN_TIMES, evidence.timeline)


def _undecided_rise(evidence: Evidence) -> UndecidedRise | None:
    climb = evidence.growth.undecided
    if climb is None:
        return None
    return UndecidedRise(climb.bytes, Length.of(evidence.end - climb.start, evidence.timeline), _longer_run(evidence))


def _idle_plateau(evidence: Evidence) -> IdlePlateau | None:
    """Slices of time go on without any work, and so do the turns of a loop that waits for it."""
    fitted = evidence.growth
    counts_work = any(clock.kind != "loop" or not clock.estimated for clock in evidence.timeline.clocks)
    if counts_work or fitted.growing or fitted.rise < thresholds.LARGE_GROWTH_IF_ONGOING:
        return None
    points = [point for point in evidence.points if point.sample.cpu is not None]
    if not points or points[-1].sample.children >= thresholds.SMALLEST_RISE:  # Their work is not counted.
        return None
    level = points[-1].live - thresholds.SMALLEST_RISE
    risen = next(point for point in points if point.live >= level)
    # The rise's own last moments lie in the first half of what follows it.
    resting = next(point for point in points if point.t >= (risen.t + points[-1].t) / 2)
    if risen is points[0] or resting is points[-1]:
        return None
    most = min(thresholds.RESTING_SHARE_OF_A_CORE, thresholds.RESTING_SHARE_OF_ITS_WORK * _busy_share(points[0], risen))
    if _busy_share(resting, points[-1]) >= most:
        return None
    return IdlePlateau(fitted.rise, points[-1].t - risen.t)


def _busy_share(first: Point, last: Point) -> float:
    return ((last.sample.cpu or 0) - (first.sample.cpu or 0)) / (last.t - first.t)


def _still_climbing(evidence: Evidence, growth: Growth) -> StillClimbing | None:
    fitted = evidence.growth
    if not (growth.rate and fitted.growing) or fitted.rate < thresholds.BOOKKEEPING_RATE:
        return None
    steps = evidence.end - fitted.start
    return StillClimbing(fitted.rate * steps, Length.of(steps, evidence.timeline), _longer_run(evidence))


def _short_plateau(evidence: Evidence, claims: list[Claim]) -> ShortPlateau | None:
    """The less is known of what rose, the longer it must have stood still."""
    climb = evidence.growth.ended
    if climb is None or climb.bytes < thresholds.LARGE_GROWTH_IF_ONGOING:
        return None
    if _share_of([claim for claim in claims if claim.finite], evidence) >= thresholds.OWNED_SHARE:
        return None
    least_share = thresholds.FLAT_SHARE_OF_UNEXPLAINED_RISE
    if _share_of(claims, evidence) >= thresholds.OWNED_SHARE:
        least_share = thresholds.FLAT_SHARE_OF_EXPLAINED_RISE
    flat_for = evidence.end - climb.end
    if flat_for >= least_share * (climb.end - climb.start):
        return None
    return ShortPlateau(evidence.growth.rise, Length.of(flat_for, evidence.timeline), _longer_run(evidence))


def _high_floor(evidence: Evidence, growth: Growth) -> HighFloor | None:
    """The floor falls as the run gets longer, since the noise stays what it is."""
    unseen = evidence.growth.floor * thresholds.FLOOR_HORIZON_STEPS
    tolerable = max(thresholds.TOLERABLE_UNSEEN_GROWTH, evidence.timeline.peak)
    if growth.matters or unseen <= tolerable:
        return None
    horizon = Length.of(thresholds.FLOOR_HORIZON_STEPS, evidence.timeline)
    return HighFloor(unseen, horizon, _longer_run(evidence, unseen / tolerable))
