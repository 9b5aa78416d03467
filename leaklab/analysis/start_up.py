"""From outside, a young process that builds its model looks like one that leaks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.units import duration
from leaklab.recording.contents import Recording

_PARTS = 4


@dataclass(frozen=True)
class MayBeStarting:
    age: float

    def sentence(self) -> str:
        return (
            f"memory rose, but the process was only {duration(self.age)} old, and from outside its start looks "
            f"like a leak. Watch it until it is {duration(thresholds.LONGEST_START_UP)} old."
        )


def age_if_young(recording: Recording, timeline: Timeline) -> float | None:
    """Return the age at the last sample of a process whose start was seen from outside, and may not be over."""
    for sign in recording.imports[-1:]:
        if sign.age is not None and recording.is_from_outside:
            age = sign.age + timeline.seconds - sign.t
            if age < thresholds.LONGEST_START_UP:
                return age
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
