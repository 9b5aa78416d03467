"""How much of the growth was garbage while the steps ran.

A collection after a program has returned frees that, and also all that its functions held in cycles until then. So it
counts only as far as weighings among the steps found the same.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.experiments import Release
from leaklab.model.units import size


@dataclass(frozen=True)
class Weighing:
    """The garbage at one step, by reference counts."""

    step: int
    bytes: int
    objects: int
    gained: int  # Live bytes, since the first steps.

    def sentence(self) -> str:
        return f"At step {self.step:,}, reference counts showed {size(self.bytes)} of garbage."


@dataclass(frozen=True)
class GarbageAmongTheSteps:
    """What the weighings at the highest levels of memory found."""

    highest: Weighing
    share: float  # Of what memory gained meanwhile.

    @property
    def is_the_growth(self) -> bool:
        return self.share >= thresholds.GARBAGE_SHARE

    @property
    def carries_data(self) -> bool:
        return self.highest.bytes > thresholds.HEAVY_GARBAGE * max(self.highest.objects, 1)


def among_the_steps(evidence: Evidence) -> GarbageAmongTheSteps | None:
    """Return what was weighed while the steps ran, or None if nothing was."""
    weighings = sorted(_weighings(evidence), key=lambda weighing: weighing.gained)
    if not weighings:
        return None
    highest = weighings[-1]
    lower = [weighing for weighing in weighings if weighing.gained < highest.gained]
    if lower:  # Garbage that lay there all along is no part of the growth.
        share = (highest.bytes - lower[-1].bytes) / (highest.gained - lower[-1].gained)
    else:
        share = highest.bytes / max(highest.gained, 1)
        if share > thresholds.MOST_GARBAGE_SHARE:
            return None
    return GarbageAmongTheSteps(highest, min(max(share, 0), 1))


def last_release(evidence: Evidence, found_earlier: float = 0) -> Release | None:
    """Return what a collection gave back after the steps, or would have where the program had switched it off.

    It can confirm only if most of that was garbage before: as weighed, or as `found_earlier` by a search for cycles.
    """
    release = evidence.release("collect") or _weighed_at_the_end(evidence)
    if release is None or release.can_confirm:
        return release
    if found := among_the_steps(evidence):
        weighed = found.share * max(evidence.growth.rise, evidence.gain) / _share_seen_on_paper(evidence, release)
        found_earlier = max(found_earlier, weighed)
    return replace(release, can_confirm=found_earlier >= thresholds.GARBAGE_SHARE * release.bytes)


def last_census_is_among_the_steps(evidence: Evidence) -> bool:
    """Whether the program still held all that its steps did: in a Lab, in `assert_no_leak`, or halted by `--steps`."""
    recording = evidence.recording
    if recording.header.mode == "run":
        return any(end.how == "stopped" for end in recording.ends)
    return recording.header.mode == "lab" or evidence.release("collect") is not None


def note_if_harmless(evidence: Evidence) -> str | None:
    """Return the note for a small rise of dropped functions, datasets or models, which a full collection ends."""
    rise = evidence.growth.rise
    release = last_release(evidence)
    if release is None or release.is_on_paper or not release.can_confirm:
        return None
    if rise > thresholds.USUAL_GARBAGE or release.bytes < thresholds.GARBAGE_SHARE * evidence.gain:
        return None
    found = among_the_steps(evidence)
    if found and found.carries_data:
        return None
    return (
        f"Memory rose by {size(rise)} of garbage that waited for a full collection, "
        f"which gave back {size(release.bytes)}."
    )


def _weighings(evidence: Evidence) -> list[Weighing]:
    live = evidence.series(lambda point: point.live)
    weighings = []
    for run in evidence.recording.experiments:
        step = evidence.timeline.step_at(run.t)
        if run.name != "weigh-garbage" or not 0 < step < evidence.timeline.steps:
            continue
        # A collection may have come between the sample and the weighing. The next sample then shows that.
        after = next((point.live for point in evidence.points if point.t > run.t), live.last)
        level = min(evidence.timeline.point_at(run.t).live, after)
        weighings.append(Weighing(step, run.freed, run.taken or 0, round(level - live.at(thresholds.FIRST_USUAL_STEP))))
    return weighings


def _weighed_at_the_end(evidence: Evidence) -> Release | None:
    timeline = evidence.timeline
    runs = [run for run in evidence.recording.experiments if run.name == "weigh-garbage"]
    if not runs or timeline.step_at(runs[-1].t) < timeline.steps:
        return None
    return Release("weigh-garbage", runs[-1].freed, can_confirm=False)


def _share_seen_on_paper(evidence: Evidence, release: Release) -> float:
    """Compare the last weighing with the collection that followed it."""
    weighed = _weighed_at_the_end(evidence)
    if weighed is None or release.bytes <= 0:
        return 1.0
    return min(max(weighed.bytes / release.bytes, thresholds.LEAST_SEEN_ON_PAPER), 1.0)
