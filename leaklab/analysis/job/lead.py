"""Chooses the process whose steps are the job's, and those whose trouble is the job's."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from functools import cached_property

from leaklab.analysis import thresholds
from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.job.processes import Job, JobProcess

WORST_FIRST = ("stall", "leak", "bounded", "spike", "inconclusive", "steady")

# How surely a process's steps are the job's.
_NO_STEPS = 0
_A_PLAIN_LOOP = 1
_CALLS = 2
_TRAINING = 3


@dataclass(eq=False)
class Part:
    """A process, and the diagnosis of its own memory."""

    process: JobProcess
    alone: Diagnosis

    @property
    def verdict(self) -> str:
        return self.alone.result.verdict

    @cached_property
    def sureness(self) -> int:
        clocks = self.alone.timeline.clocks
        if not clocks:
            return _NO_STEPS
        if clocks[0].kind == "loop":
            return _A_PLAIN_LOOP
        if clocks[0].phase == "train" or clocks[0].kind == "marked":
            return _TRAINING
        return _CALLS

    @cached_property
    def steps_span(self) -> tuple[float, float]:
        """When its first and its last step were seen, on the job's clock."""
        points = self.alone.timeline.stepped
        if not points:
            return self.process.began, self.process.ended
        return self.process.began + points[0].t, self.process.began + points[-1].t

    @property
    def grown(self) -> float:
        return max(self.alone.timeline.growth.rise, 0.0)


def stepper(job: Job, parts: list[Part]) -> Part:
    """Return the process whose steps best stand for the job's. The first process is the first of the parts."""
    largest = max(process.largest for process in [*(part.process for part in parts), *job.unwatched])

    def may_stand_for_the_job(part: Part) -> bool:
        process = part.process
        is_large = process.largest >= thresholds.MAIN_PROCESS_SHARE * largest
        if part.sureness == _NO_STEPS:
            return is_large and job.lasts(process) and not process.serves_another
        if part.sureness == _A_PLAIN_LOOP:
            return process is job.first or (is_large and (job.lasts(process) or not process.serves_another))
        return True

    def merit(part: Part) -> tuple[int, bool, float]:
        first, last = part.steps_span
        return part.sureness, not part.process.serves_another, (last - first) * part.process.largest

    candidates = [part for part in parts if part.process.is_watched and may_stand_for_the_job(part)]
    return max(candidates, key=merit, default=parts[0])


def troubled(job: Job, parts: list[Part], stepping: Part) -> list[Part]:
    """Return the processes whose own trouble is the job's, the worst first."""
    found = [part for part in parts if _is_the_jobs_trouble(job, part, stepping)]
    return sorted(found, key=lambda part: (WORST_FIRST.index(part.verdict), -part.sureness, -part.grown))


def lead(stepping: Part, in_trouble: list[Part]) -> Part:
    """Return the process along whose steps the job is diagnosed: the worst, unless it only runs beside surer steps."""
    if not in_trouble:
        return stepping
    worst = in_trouble[0]
    if worst.verdict == "stall":
        return worst
    if not worst.process.is_watched:
        return stepping
    first, last = worst.steps_span
    runs_apart = first >= stepping.steps_span[1] or last <= stepping.steps_span[0]
    is_a_mere_worker = worst.process.serves_another and not stepping.process.serves_another
    if runs_apart or worst.sureness > stepping.sureness:
        return worst
    if worst.sureness == stepping.sureness and not (is_a_mere_worker and stepping.sureness):
        return worst
    return stepping


def behind_the_peak(job: Job, parts: list[Part]) -> Part | None:
    """Return the process whose own spike is the highest moment of the whole job, if there is one."""
    if not job.trees:
        return None
    highest = max(job.trees, key=lambda tree: tree.total)
    for part in parts:
        footprint = highest.processes.get(part.process.pid)
        if part.verdict != "spike" or footprint is None or not part.alone.causes:
            continue
        usual = statistics.median(sample.rss for sample in part.process.recording.samples)
        if 2 * (footprint.rss - usual) >= part.alone.causes[0].at_stake:
            return part
    return None


def _is_the_jobs_trouble(job: Job, part: Part, stepping: Part) -> bool:
    process = part.process
    if part.verdict in ("steady", "inconclusive"):
        return False
    if part.verdict == "stall" or part is stepping:
        return True
    if part.sureness >= _CALLS and not process.serves_another:
        return True
    if part.verdict != "leak" and process is job.first:
        return True
    if part.verdict != "leak":  # To load its data, or to need more for a moment, is what a helper does.
        return False
    is_loading = stepping.sureness > _NO_STEPS and part.steps_span[1] <= stepping.steps_span[0]
    is_named = any(cause.certainty != "possible" for cause in part.alone.causes)
    if is_loading or not (is_named or part.grown >= thresholds.LARGE_GROWTH_IF_ONGOING):
        return False
    is_the_last_program = job.lived_to_the_end(process) and not process.serves_another and process.is_watched
    return job.lasts(process) or (is_the_last_program and not _ran_beside(stepping, part))


def _ran_beside(stepping: Part, part: Part) -> bool:
    """Whether the job's steps went on while a process ran. They then tell whether the job as a whole grows."""
    return stepping.sureness > _NO_STEPS and stepping.steps_span[1] > part.steps_span[0]
