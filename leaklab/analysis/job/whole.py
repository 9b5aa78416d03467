"""One diagnosis for a job of any number of processes.

Each process is diagnosed alone. Then one of them is diagnosed again, with the rest of the job as its children, so that
the verdict and the forecast are those of the sum.
"""

from __future__ import annotations

from dataclasses import replace

from leaklab.analysis import thresholds
from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.ending import ending_of
from leaklab.analysis.job import findings, gaps, lead, views
from leaklab.analysis.job.lead import Part
from leaklab.analysis.job.processes import Job, JobProcess
from leaklab.analysis.kinds.child_process import ChildrenStay
from leaklab.model.masking import masked_within, masker_for
from leaklab.model.result import Result, place
from leaklab.model.units import duration, size
from leaklab.recording.contents import Recording

_MOST_NOTES = 2  # Of each sort.


def diagnose_whole(
    recording: Recording, limit: int | None = None, is_running: bool = False, total_steps: int | None = None
) -> Diagnosis:
    """Diagnose a job. The arguments are those of `diagnose`."""
    if not (recording.trees or recording.joinings):
        return diagnose(recording, limit, is_running, total_steps)
    return _Diagnoser(Job(recording), limit, is_running, total_steps).diagnosis()


class _Diagnoser:
    def __init__(self, job: Job, limit: int | None, is_running: bool, total_steps: int | None) -> None:
        self._job = job
        self._limit = limit
        self._is_running = is_running
        self._total_steps = total_steps
        self._parts = [Part(process, self._diagnose(views.alone(job, process))) for process in _worth_a_look(job)]
        self._stepping = lead.stepper(job, self._parts)
        self._in_trouble = lead.troubled(job, self._parts, self._stepping)

    def diagnosis(self) -> Diagnosis:
        leading, run = self._along_the_best_steps()
        if not (leading.process.is_watched or leading.process.is_first):
            run = _as_a_childs_memory(run)
        located = findings.locate(run, leading, self._others_than(leading))
        result = self._result(run.result, leading, located)
        sources = [source for part in self._parts for source in part.process.recording.sources]
        return replace(
            run,
            result=masked_within(result, masker_for(self._commands())),
            causes=[found.cause for found in located],
            unmasked_recording=replace(run.unmasked_recording, sources=sources + leading.process.recording.sources),
            whole=self._job.whole,
        )

    def _diagnose(self, recording: Recording) -> Diagnosis:
        return diagnose(recording, self._limit, self._is_running, self._total_steps)

    def _along_the_best_steps(self) -> tuple[Part, Diagnosis]:
        leading = lead.lead(self._stepping, self._in_trouble)
        run = self._with_the_rest(leading, self._followed_by(leading))
        if run.leaks or run.result.verdict == "stall":
            return leading, run
        leaking = [part for part in self._in_trouble if part.verdict == "leak"]
        if leaking:  # The comings and goings of other processes hide it in the sum, or it has ended before them.
            return leaking[0], self._with_the_rest(leaking[0], followed=set())
        spiking = lead.behind_the_peak(self._job, self._parts)
        is_explained = any(cause.certainty != "possible" and cause.site for cause in run.causes)
        if spiking is not None and spiking is not leading and not is_explained:
            return spiking, self._with_the_rest(spiking, followed=set())
        first = self._parts[0]
        if leading is not first and first.process.is_watched:
            from_the_top = self._with_the_rest(first, followed=None)
            # No process sees in itself that others pile up, or that it copies the pages of its parent.
            pile_up = any(isinstance(cause.facts, ChildrenStay) for cause in from_the_top.causes)
            if from_the_top.leaks and (pile_up or leading.process.is_forked):
                return first, from_the_top
        return leading, run

    def _followed_by(self, leading: Part) -> set[int] | None:
        """Return the processes whose growth is that of the lead's steps: its descendants, and all that leak."""
        if leading.process.is_first:
            return None
        leaking = {part.process.pid for part in self._in_trouble if part.verdict == "leak"}
        return self._job.descendants_of(leading.process.pid) | leaking

    def _with_the_rest(self, part: Part, followed: set[int] | None) -> Diagnosis:
        last_step_at = part.steps_span[1] - part.process.began
        return self._diagnose(views.with_the_rest(self._job, part.process, followed, last_step_at))

    def _others_than(self, leading: Part) -> findings.Others:
        others = [part for part in self._parts if part is not leading]
        in_trouble = [part for part in self._in_trouble if part is not leading]
        ever_grew = [part for part in others if part.process.is_watched and part.verdict in ("leak", "bounded")]
        last_step = leading.steps_span[1] - thresholds.AT_THE_JOBS_END_SECONDS
        growing = [part for part in others if part in in_trouble or part in ever_grew]
        growing = [part for part in growing if part.process.ended >= last_step]
        outside = [process for process in self._job.seen_from_outside if process.pid != leading.process.pid]
        gainer = max(outside, key=lambda process: process.gained, default=None)
        everyone = [*reversed(self._job.joined), *outside]
        if gainer is None:
            return findings.Others(in_trouble, growing, ever_grew, everyone, None)
        return findings.Others(in_trouble, growing, ever_grew, everyone, gainer.pid)

    def _result(self, result: Result, leading: Part, located: list[findings.Located]) -> Result:
        job = self._job
        result = replace(result, findings=[found.finding() for found in located])
        result.ending = ending_of(job.whole, self._is_running)
        result.worker = job.whole.worker
        if job.highest > thresholds.PEAK_WORTH_A_MENTION * result.peak_bytes:
            result.summary += f" At another time, the job's processes together needed {size(job.highest)}."
        result.peak_bytes = max(result.peak_bytes, job.highest)
        if result.forecast.bytes_at_end is not None:
            result.forecast = replace(
                result.forecast, bytes_at_end=max(result.forecast.bytes_at_end, result.peak_bytes)
            )
        if not leading.process.is_first and leading.alone.timeline.clocks:
            result.step_clock += f" in {leading.process.label}"
        if located and located[0].label and result.verdict not in ("steady", "inconclusive"):
            verdict, stop, rest = result.summary.partition(". ")
            result.summary = f"{verdict}{stop or ' '}It is in {located[0].where}. {rest}".strip()
        result.notes = result.notes + self._notes(leading, located)
        result.unseen = [gap.sentence() for gap in gaps.unwatched_in(job)] + result.unseen
        return result

    def _notes(self, leading: Part, located: list[findings.Located]) -> list[str]:
        job = self._job
        told = {leading.process, *(process for found in located for process in found.processes)}
        untold = [part for part in self._parts if part.process not in told and part.verdict == "leak"]
        sites = {found.cause.site for found in located}
        untold = [part for part in untold if not any(cause.site in sites for cause in part.alone.causes)]
        large = [part for part in untold if part.grown >= thresholds.LARGE_GROWTH_IF_ONGOING]
        notes = [_on_passing_growth(part) for part in sorted(large, key=lambda part: -part.grown)[:1]]
        dead = [process for process in job.joined if not process.is_first and views.died_without_a_word(job, process)]
        for process in dead[-_MOST_NOTES:]:
            notes.append(
                f"{process.label} was last seen after {duration(process.ended)}, and recorded no end: "
                "it was killed, crashed, or skipped Python's exit."
            )
        failed = [process for process in job.joined if any(end.how == "exception" for end in process.recording.ends)]
        notes += [
            f"{process.label} ended with {process.recording.ends[-1].detail}." for process in failed[-_MOST_NOTES:]
        ]
        return notes

    def _commands(self) -> list[str]:
        """Return the words of all command lines, any of which may tell a secret."""
        recordings = [self._job.whole, *(part.process.recording for part in self._parts)]
        return [word for recording in recordings for word in recording.header.command]


def _as_a_childs_memory(run: Diagnosis) -> Diagnosis:
    """Say in the ledger whose the bytes are, where a child was seen only from outside."""
    resident = sum(run.ledger.over_time.values(), start=0 * run.ledger.over_time["unexplained"])
    totals = {"children": sum(run.ledger.totals.values()), "unexplained": 0}
    ledger = replace(run.ledger, over_time={"children": resident, "unexplained": 0 * resident}, totals=totals)
    return replace(run, ledger=ledger, result=replace(run.result, ledger=totals))


def _worth_a_look(job: Job) -> list[JobProcess]:
    """Return the first process, those that grew most or lived longest, and the unwatched ones that grew."""
    most = thresholds.MOST_PROCESSES_DIAGNOSED
    grown = sorted(job.joined, key=lambda process: -process.gained)
    longest = sorted(job.joined, key=lambda process: (process.serves_another, -process.seconds))
    unwatched = [
        process
        for process in job.unwatched
        if job.lasts(process) and process.gained >= thresholds.SMALLEST_RISE and not process.is_first
    ]
    unwatched.sort(key=lambda process: -process.gained)
    chosen = [job.first, *grown[:most], *longest[:most], *unwatched[:most]]
    return list(dict.fromkeys(chosen))


def _on_passing_growth(part: Part) -> str:
    note = f"Memory in {part.process.label} grew by {size(part.grown)} in {duration(part.process.seconds)}"
    top = next(iter(part.alone.causes), None)
    if top and top.site and top.certainty != "possible":
        note += f", at {place(*top.site)}"
    return f"{note}. It ran for only a part of the job, and a process's memory goes with it."
