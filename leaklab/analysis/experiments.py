"""What an experiment's result is worth: whether it tells its suspect from other causes, and whether it can clear it."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.units import size
from leaklab.recording import records
from leaklab.recording.contents import Recording

_RELEASED_BY = {
    "collect": "A garbage collection gave back",
    "weigh-garbage": "The collector is off. By their reference counts, a collection would free",
    "release": "Emptying it in a copy gave back",
    "weigh": "By their reference counts, nothing else keeps its items: emptying it would free",
    "drop-traces": "Dropping its traces gave back",
    "clear-kernels": "Clearing the kernel cache gave back",
    "trim": "malloc_trim gave back",
}


@dataclass(frozen=True)
class Release:
    """What an experiment gave back, or would have."""

    experiment: records.ExperimentName
    bytes: int
    can_confirm: bool = True  # Nothing but the suspect could have given these bytes back.
    can_refute: bool = False  # All of the suspect was taken away, so it holds no more than came back.

    @property
    def is_on_paper(self) -> bool:
        """Whether it was weighed and not freed, so that the figure lacks what only C knows of."""
        return self.experiment in ("weigh", "weigh-garbage")

    def plus(self, other: Release) -> Release:
        return Release(
            self.experiment,
            self.bytes + other.bytes,
            can_confirm=self.can_confirm and other.can_confirm,
            can_refute=self.can_refute and other.can_refute,
        )

    def sentence(self) -> str:
        return f"{_RELEASED_BY[self.experiment]} {size(self.bytes)}."

    def refutation(self, suspect: str) -> str:
        """Say that a suspect, such as `train_step` or `the eager kernel cache`, was tested and cleared."""
        returned = "nothing"
        if self.bytes:
            returned = f"only {size(self.bytes)}"
        return f"An experiment ruled out {suspect}. {_RELEASED_BY[self.experiment]} {returned}."


def release(
    recording: Recording, timeline: Timeline, name: records.ExperimentName, target: str | int | None
) -> Release | None:
    """Return the most that an experiment gave back and what that can show, or None if it was not run."""
    runs = [run for run in recording.experiments if run.name == name and run.target == target]
    if not runs or not timeline.stepped:
        return None
    run = max(runs, key=lambda run: run.freed)
    freed = max(run.freed, 0)
    if name == "drop-traces":
        return Release(name, freed, can_refute=_took_all_traces(run, recording, timeline))
    if name == "clear-kernels":
        kernels = timeline.stepped[-1].sample.kernels or 0
        are_mere_kernels = freed <= thresholds.LARGEST_KERNEL * (run.taken or kernels)
        return Release(name, freed, are_mere_kernels, can_refute=_took_all(run, kernels, timeline))
    if name == "trim":
        # It cannot return a page of which a part is in use, so it clears nothing.
        return Release(name, freed, _freed_by_endings(run, timeline) <= thresholds.FREED_BY_AN_ENDING_SHARE * freed)
    if name == "collect":
        # Once a script has returned, all that it held in cycles is garbage. A Lab and `assert_no_leak` keep the step.
        return Release(name, freed, can_confirm=recording.header.mode != "run")
    # A container that would free little may share its items with another, or they may hold memory in C.
    return Release(name, freed)


def _took_all(run: records.Experiment, count: int, timeline: Timeline) -> bool:
    """Whether the suspect's objects really went, and the allocator would have shown their bytes going."""
    if not run.taken or not timeline.stepped[-1].knows_malloc:
        return False
    return run.taken >= thresholds.TAKEN_AWAY_SHARE * count


def _took_all_traces(run: records.Experiment, recording: Recording, timeline: Timeline) -> bool:
    if any(group.jit for group in recording.groups if group.id == run.target):
        return False  # XLA keeps what it compiled for them.
    readings = [point.sample.groups for point in timeline.points]
    alive = [counts.alive for groups in readings for key, counts in groups.items() if key == run.target]
    return _took_all(run, max(alive, default=0), timeline)


def _freed_by_endings(run: records.Experiment, timeline: Timeline) -> int:
    """Return how far live bytes had fallen from their highest, which malloc_trim gives back in any program."""
    highest = max(max(point.live, point.busy) for point in timeline.points)
    return highest - timeline.point_at(run.t).live
