"""How long a step takes, without the time in which the job was suspended or idle, or slowed by leaklab."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.suspensions import did_not_compute, was_suspended
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.model.units import duration


class Pace(NamedTuple):
    """Seconds a step: over all the later steps, and in their fastest and slowest third."""

    usual: float
    fastest: float
    slowest: float


@dataclass(frozen=True)
class Pause:
    """A time in which the job did no work."""

    start: float
    end: float
    was_suspended: bool  # Not even the watcher's thread ran. Otherwise the job was idle.

    @property
    def seconds(self) -> float:
        return self.end - self.start


def pace_of(evidence: Evidence) -> Pace:
    """Return the pace after warm-up."""
    warmed_up = evidence.first + (evidence.end - evidence.first) * thresholds.WARM_UP_SHARE
    tail = [point for point in evidence.points if point.step >= warmed_up]
    if len(tail) < 2:
        return Pace(0.0, 0.0, 0.0)
    gaps = list(itertools.pairwise(tail))
    pauses = pauses_in(evidence.timeline)
    gaps = [(before, after) for before, after in gaps if not _has_a_pause(before, after, pauses)] or gaps
    undisturbed = [(before, after) for before, after in gaps if not _was_probed(before, after, evidence)]
    if len(undisturbed) >= max(len(gaps) * thresholds.UNDISTURBED_SHARE, thresholds.FEWEST_UNDISTURBED):
        gaps = undisturbed
    steps = np.cumsum([0, *(after.step - before.step for before, after in gaps)])
    times = np.cumsum([0, *(after.t - before.t for before, after in gaps)])
    edges = np.linspace(steps[0], steps[-1], 4)
    thirds = np.diff(np.interp(edges, steps, times)) / np.diff(edges)
    return Pace(float(thirds.mean()), float(thirds.min()), float(thirds.max()))


def pauses_in(timeline: Timeline) -> list[Pause]:
    """Return the pauses between the first step and the last.

    Waits that come again and again are the job's own way, unless it is a server, whose clients choose them.
    """
    if len(timeline.stepped) < 2:
        return []
    points = [point for point in timeline.points if timeline.stepped[0].t <= point.t <= timeline.stepped[-1].t]
    suspensions = list(_suspensions(points))
    waits = [wait for wait in _waits(points, _usual_step_seconds(timeline)) if _is_more_than(suspensions, wait)]
    if any(clock.kind == "request" for clock in timeline.clocks):
        return suspensions + waits
    lengths = np.array([wait.seconds for wait in waits])
    for_once = [
        wait
        for wait in waits
        if np.count_nonzero(lengths > thresholds.LIKE_WAIT_SHARE * wait.seconds) < thresholds.WAITS_OF_A_HABIT
    ]
    return suspensions + for_once


def notes_on_pauses(timeline: Timeline) -> list[str]:
    """Say how much time the pace leaves out."""
    pauses = pauses_in(timeline)
    suspended = [pause for pause in pauses if pause.was_suspended]
    idle = sum(pause.seconds - _overlap(suspended, pause) for pause in pauses if not pause.was_suspended)
    states = []
    if suspended:
        states.append(f"was suspended for {duration(sum(pause.seconds for pause in suspended))}")
    if idle:
        states.append(f"stood idle for {duration(idle)}")
    if not states:
        return []
    return [f"The job {' and '.join(states)}. Rates by the hour and the forecast leave that time out."]


def _suspensions(points: list[Point]) -> Iterator[Pause]:
    for before, after in itertools.pairwise(points):
        if was_suspended(before.sample, after.sample):
            yield Pause(before.t, after.t, was_suspended=True)


def _waits(points: list[Point], step_seconds: float) -> Iterator[Pause]:
    """Yield the long times in which nothing ticked or computed. Child processes may have, so with them none is sure."""
    ticked = [point for point in points if point.phases]
    for before, after in itertools.pairwise(ticked):
        expected = step_seconds * max(after.step - before.step, 1)
        is_long = after.t - before.t > max(thresholds.SHORTEST_PAUSE, thresholds.PAUSE_IN_STEPS * expected)
        has_children = before.sample.children or after.sample.children
        if is_long and did_not_compute(before.sample, after.sample) and not has_children:
            yield Pause(before.t, after.t, was_suspended=False)


def _usual_step_seconds(timeline: Timeline) -> float:
    gaps = itertools.pairwise(timeline.stepped)
    return float(np.median([(after.t - before.t) / max(after.step - before.step, 1) for before, after in gaps]))


def _is_more_than(suspensions: list[Pause], wait: Pause) -> bool:
    return _overlap(suspensions, wait) < wait.seconds / 2


def _overlap(pauses: list[Pause], other: Pause) -> float:
    return sum(max(min(pause.end, other.end) - max(pause.start, other.start), 0) for pause in pauses)


def _has_a_pause(before: Point, after: Point, pauses: list[Pause]) -> bool:
    return any(pause.start < after.t and pause.end > before.t for pause in pauses)


def _was_probed(before: Point, after: Point, evidence: Evidence) -> bool:
    """Whether a census or a window fell between two points. They slow a run's first seconds by much."""
    for _, census in evidence.censuses:
        if before.t <= census.t <= after.t + thresholds.SECONDS_BEFORE_A_CENSUS:
            return True
    if any(before.t <= window.start < after.t for window in evidence.recording.native_windows):
        return True  # Nothing is measured while it is open, so it lies between two points.
    for window in evidence.recording.windows:
        opened_at = evidence.timeline.step_at(window.t) - window.steps
        if before.t <= window.t and after.step >= opened_at:
            return True
    return False
