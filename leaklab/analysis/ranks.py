"""Says which of the workers of one distributed job is to blame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.model.result import Result, place
from leaklab.model.units import counted

_WORST_VERDICT_FIRST = ("stall", "leak", "bounded", "spike", "inconclusive", "steady")
_WHAT_A_WORKER_DOES = {"stall": "stalls", "leak": "grows", "bounded": "grows", "spike": "has a spike"}


@dataclass(frozen=True)
class JobDiagnosis:
    """The runs of a job's workers, and all that was concluded about them together."""

    workers: dict[str, Diagnosis]  # By name, in the order in which they were given.
    worst_first: list[str]
    verdict: str  # That of the worst.
    guilty: str | None  # The worst, unless it is steady or showed too little.
    summary: str

    @property
    def worst(self) -> Diagnosis:
        return self.workers[self.worst_first[0]]


def diagnose_job(runs: Sequence[Diagnosis], fallback_names: Sequence[str]) -> JobDiagnosis:
    """Rank the workers. One whose recording does not name it goes by its fallback name."""
    names = [run.result.worker or fallback for run, fallback in zip(runs, fallback_names, strict=True)]
    workers = dict(zip(_made_distinct(names), runs, strict=True))
    by_the_hour = not all(run.timeline.clocks for run in runs)
    worst_first = sorted(workers, key=lambda name: _order_of_blame(workers[name], by_the_hour))

    verdict = workers[worst_first[0]].result.verdict
    guilty = None
    if verdict in _WHAT_A_WORKER_DOES:
        guilty = worst_first[0]
    return JobDiagnosis(workers, worst_first, verdict, guilty, _summary(workers, worst_first[0]))


def _made_distinct(names: list[str]) -> list[str]:
    """Add its position to each name that occurs more than once."""
    counts = Counter(names)
    distinct = []
    for position, name in enumerate(names, 1):
        if counts[name] > 1:
            name = f"{name} #{position}"
        distinct.append(name)
    return distinct


def _order_of_blame(run: Diagnosis, by_the_hour: bool) -> tuple[int, float]:
    """Return a key that sorts the worst worker first."""
    return _WORST_VERDICT_FIRST.index(run.result.verdict), -_badness(run, by_the_hour)


def _badness(run: Diagnosis, by_the_hour: bool) -> float:
    """Return a figure that is highest for the worst of the workers that share a verdict."""
    result = run.result
    if result.verdict == "stall":
        return -result.steps  # The others wait for the one with the fewest steps.
    if result.verdict != "leak":
        return result.peak_bytes
    if by_the_hour:
        return result.bytes_per_step * run.timeline.steps_an_hour
    return result.bytes_per_step


def _summary(workers: dict[str, Diagnosis], worst: str) -> str:
    result = workers[worst].result
    verdict = result.verdict
    alike = sum(run.result.verdict == verdict for run in workers.values())
    if verdict == "steady":
        return f"Steady: none of the {len(workers)} workers grows."
    if verdict == "inconclusive":
        return f"Inconclusive: {alike} of {counted(len(workers), 'worker')} showed too little. No other grows."
    blame = f"{verdict.capitalize()}: {worst} {_WHAT_A_WORKER_DOES[verdict]}{_at_top_finding(result)}."
    if alike == 1:
        return f"{blame} No other worker has this verdict."
    return f"{blame} {alike} of {len(workers)} workers have this verdict."


def _at_top_finding(result: Result) -> str:
    if not result.findings or not result.findings[0].file:
        return ""
    top = result.findings[0]
    if top.certainty == "possible":
        return f", perhaps at {place(top.file, top.line)}"
    return f", at {place(top.file, top.line)}"
