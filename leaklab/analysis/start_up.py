"""A job that builds its model looks like one that leaks, from outside and before its first step."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.live_growth import Growth
from leaklab.analysis.series.timeline import Timeline, end_of_set_up
from leaklab.model.units import duration
from leaklab.recording.contents import Recording

_PARTS = 4


@dataclass(frozen=True)
class MayBeStarting:
    age: float

    def sentence(self) -> str:
        return (
            f"memory rose, but the process was only {duration(self.age)} old, and from outside its start looks "
            f"like a leak. Watch it for {duration(thresholds.LONGEST_START_UP)} after it has built its model."
        )


@dataclass(frozen=True)
class NoStepsYet:
    def sentence(self) -> str:
        return (
            "the job is not past its first step, and until then memory rises as it imports, builds its model and "
            "fills its buffers. Let it make steps. If it does make them, call leaklab.step() after each."
        )


def before_the_steps(recording: Recording, timeline: Timeline, growth: Growth) -> NoStepsYet | None:
    """Doubt what a TensorFlow job gains as it starts, unless a holder was seen to have it."""
    if timeline.clocks or recording.is_from_outside or "tensorflow" not in recording.environment:
        return None
    first_calls = [clock.t for clock in recording.clocks if clock.kind != "loop"]
    if timeline.seconds - max([end_of_set_up(recording), *first_calls]) >= thresholds.LONGEST_START_UP:
        return None
    if not (growth.matters or growth.doubts or recording.buildings) or _has_a_holder(growth, timeline):
        return None
    return NoStepsYet()


def _has_a_holder(growth: Growth, timeline: Timeline) -> bool:
    sure = [cause for cause in growth.causes if cause.certainty != "possible"]
    stages = [cause for cause in sure if cause.kind.startswith("dataset-")]
    if any(cause.kind != "fragmentation" for cause in sure if cause not in stages):
        return True
    # Every job's buffers fill now, so they tell the story only if they have most of the rise.
    resident = [point.peak for point in timeline.stepped] or [0]
    in_stages = sum(cause.bytes or 0 for cause in stages)
    return in_stages > thresholds.OWNED_SHARE * (max(resident) - resident[0])


def age_if_young(recording: Recording, timeline: Timeline) -> float | None:
    """Return the age at the last sample of a process whose start was seen from outside, and may not be over."""
    for sign in recording.imports[-1:]:
        if sign.age is not None and recording.is_from_outside:
            since_the_sign = timeline.seconds - sign.t
            if since_the_sign < thresholds.LONGEST_START_UP:
                return sign.age + since_the_sign
    return None


def doubt_on(recording: Recording, timeline: Timeline) -> MayBeStarting | None:
    """Doubt the growth of a young process, unless it has long been even. A start is made of unlike stages."""
    age = age_if_young(recording, timeline)
    if age is None:
        return None
    last_import = recording.imports[-1].t
    seconds = timeline.seconds - last_import
    if seconds < max(thresholds.LEAST_EVEN_GROWTH_SECONDS, age - seconds):
        return MayBeStarting(age)
    times = np.linspace(last_import + seconds / (_PARTS + 1), timeline.seconds, _PARTS + 1)
    sizes = np.interp(times, [point.t for point in timeline.points], [point.rss for point in timeline.points])
    rises = np.diff(sizes)
    if rises.max() > thresholds.EVEN_GROWTH_RATIO * rises.min():
        return MayBeStarting(age)
    return None
