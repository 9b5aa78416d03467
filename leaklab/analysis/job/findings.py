"""Puts the findings of a job's processes together, each with the process that it is about."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.job import gaps
from leaklab.analysis.job.lead import Part
from leaklab.analysis.job.processes import JobProcess
from leaklab.analysis.kinds.child_process import ChildGrows, ChildProcess, ContainerInAChild
from leaklab.analysis.live_growth import Amount
from leaklab.analysis.suspicions import Unexplained
from leaklab.analysis.symptoms.restarted_children import GrowthUntilRestart
from leaklab.model.result import Finding
from leaklab.model.site import Site
from leaklab.model.units import counted, size

_CONTAINERS = ("python-container", "python-cache")


class OutsideAction(PlainAction):
    LOOK_INTO_IT = "Look for the cause in that program, or restart it now and then."
    KEEP_THE_PATH = "To get the line, keep the environment and add to the path: PYTHONPATH=FOLDER:$PYTHONPATH."
    DROP_THE_FLAG = "To get the line, start that Python without -I, -S and -E."


_WAYS_IN = {"environment": OutsideAction.KEEP_THE_PATH, "flags": OutsideAction.DROP_THE_FLAG}


@dataclass(frozen=True)
class GrowsUnwatched(Facts):
    obstacle: str | None

    def summary(self) -> str:
        return "Its memory keeps growing."

    def details(self) -> list[str]:
        return [f"What holds the memory is not known, since {gaps.reason_for(self.obstacle)}."]


@dataclass(eq=False)
class Located:
    """A cause, and the processes that have it, the one with the most first."""

    cause: Cause
    processes: list[JobProcess]
    own_figures: list[str] = field(default_factory=list)  # Sentences on what the first of them has by itself.
    is_a_workers_container: bool = False

    @property
    def label(self) -> str | None:
        """The process, if it is not the job's first."""
        if not self.processes or self.processes[0].is_first:
            return None
        return self.processes[0].label

    @property
    def where(self) -> str:
        if len(self.processes) == 1:
            return self.processes[0].label
        return f"{self.processes[0].label} and {counted(len(self.processes) - 1, 'more process', 'more processes')}"

    def finding(self) -> Finding:
        finding = replace(self.cause.finding(), process=self.label)
        if self.is_a_workers_container:
            finding.facts["pid"] = self.processes[0].pid
        finding.evidence = self.own_figures + finding.evidence
        if len(self.processes) > 1 and finding.bytes:
            together = f"The size is the sum for {len(self.processes)} processes."
            finding.evidence.append(f"{together} The other figures are those of process {self.processes[0].pid}.")
        names_it_itself = isinstance(self.cause.facts, ContainerInAChild)
        if (self.label or len(self.processes) > 1) and not names_it_itself:
            finding.summary = f"In {self.where}: {finding.summary}"
        return finding


class Others(NamedTuple):
    """What is known of the processes beside the lead."""

    in_trouble: list[Part]  # Their trouble is the job's.
    growing: list[Part]  # They found growth in themselves, and still hold it.
    ever_grew: list[Part]  # The same, with those that have ended.
    everyone: list[JobProcess]  # The watched ones first.
    largest_gainer: int | None  # Its pid, as seen from outside.


def locate(run: Diagnosis, lead: Part, others: Others) -> list[Located]:
    """Return the causes of a job that was diagnosed along the steps of `lead`.

    Where that says only that other processes grow, the causes that those found in themselves stand in.
    """
    located = [Located(cause, [lead.process]) for cause in run.causes]
    if not located and run.leaks and not (lead.process.is_watched or lead.process.is_first):
        located = _of(lead)
    vague = [found for found in located if isinstance(found.cause.facts, (ChildGrows, ContainerInAChild))]
    if vague:
        place = located.index(vague[0])
        located = [found for found in located if found not in vague]
        rate = run.result.bytes_per_step - sum(found.cause.bytes_per_step or 0 for found in located)
        located[place:place] = _in_place_of([found.cause for found in vague], others, max(rate, 0), run.result.steps)
        located = _merged(located)
        _share_out(located, run.result.bytes_per_step)
    told = {process for found in located for process in found.processes}
    for part in others.in_trouble:
        if part.process not in told:
            located = _merged(located + _of(part))
    for found in located:
        if found.processes and found.processes[0].is_a_worker and found.cause.kind in _CONTAINERS:
            # The kind that it has under `watch()`, and where only the worker's censuses tell.
            found.cause = replace(found.cause, kind=ChildProcess.name)
            found.is_a_workers_container = True
    return located


def _of(part: Part) -> list[Located]:
    """Return a process's own causes. Their rates are for its own steps."""
    causes = part.alone.causes
    if not part.process.is_watched:
        action = _WAYS_IN.get(part.process.obstacle or "", OutsideAction.LOOK_INTO_IT)
        causes = [Cause(ChildProcess.name, None, "child processes", GrowsUnwatched(part.process.obstacle), action)]
        causes[0].bytes = round(part.grown)
        causes[0].amount = Amount(round(part.grown), share=None)
        causes[0].bytes_per_step = part.alone.result.bytes_per_step
    return [Located(cause, [part.process], _own_figures(part, cause)) for cause in causes]


def _own_figures(part: Part, cause: Cause) -> list[str]:
    timeline = part.alone.timeline
    if not cause.bytes_per_step or cause.certainty == "possible":
        return []
    if timeline.clocks:
        steps = f"{counted(timeline.steps, 'step')} of {timeline.clock_text}"
        return [f"Process {part.process.pid} gained {size(cause.bytes_per_step)} in each of its {steps}."]
    an_hour = size(cause.bytes_per_step * timeline.steps_an_hour)
    return [
        f"Process {part.process.pid} gained {an_hour} an hour. It made no steps, so slices of time stand in for them."
    ]


def _in_place_of(vague: list[Cause], others: Others, rate: int, steps: int) -> list[Located]:
    """Share out the other processes' rate among the causes inside them, by their bytes."""
    if isinstance(vague[0].amount, GrowthUntilRestart):
        return [_in_restarted_workers(vague[0], vague[0].amount, others)]
    inside = _causes_of_growth(others.growing, started_at=vague[0].site)
    held = sum(found.cause.at_stake for found in inside)
    gained = sum(cause.at_stake for cause in vague)
    if rate:
        gained = min(gained, rate * steps)  # A jump of theirs is no part of the growth that goes on.
    gained = max(gained, held, 1)
    for found in inside:
        if found.cause.bytes_per_step is not None:
            found.cause.bytes_per_step = round(rate * found.cause.at_stake / gained)
    is_better = bool(inside) and (inside[0].cause.certainty != "possible" or vague[0].certainty == "possible")
    if is_better and held >= thresholds.EXPLAINED_INSIDE_SHARE * gained:
        return inside
    if not inside or (isinstance(vague[0].facts, ContainerInAChild) and not is_better):
        return [_as_it_is(cause, others) for cause in vague]
    return [*inside, Located(replace(vague[0], unexplained_bytes=gained - held, amount=Unexplained(gained - held)), [])]


def _in_restarted_workers(vague: Cause, growth: GrowthUntilRestart, others: Others) -> Located:
    """One set of workers has what the next will have again, so the largest cause in any of them stands for all."""
    inside = _causes_of_growth(others.ever_grew, started_at=vague.site)
    if not inside or inside[0].cause.certainty == "possible":
        return _as_it_is(vague, others)
    cause = inside[0].cause
    cause.amount = growth
    cause.bytes = round(growth.gain)
    cause.bytes_per_step = round(growth.gain / growth.steps)
    return inside[0]


def _as_it_is(cause: Cause, others: Others) -> Located:
    """Name the process whose censuses gave the cause, or else the one that gained most."""
    pid = others.largest_gainer
    if isinstance(cause.facts, ContainerInAChild):
        pid = cause.facts.pid
    return Located(cause, [process for process in others.everyone if process.pid == pid][:1])


def _causes_of_growth(parts: list[Part], started_at: Site | None) -> list[Located]:
    """Return copies, the largest first. One with no line of its own gets the line that started its process."""
    inside = [found for part in parts for found in _of(part) if _is_growth(found.cause)]
    for found in inside:
        found.cause = replace(found.cause, site=found.cause.site or started_at)
    return sorted(inside, key=lambda found: (found.cause.certainty == "possible", -found.cause.at_stake))


def _is_growth(cause: Cause) -> bool:
    return cause.memory == "host" and (cause.amount is not None or bool(cause.unexplained_bytes))


def _is_alike(one: Located, other: Located) -> bool:
    if not (one.processes and other.processes) or one.processes[0] in other.processes:
        return False
    first, second = one.cause, other.cause
    is_the_same = (first.kind, first.site, first.holder) == (second.kind, second.site, second.holder)
    return is_the_same and (first.certainty == "possible") == (second.certainty == "possible")


def _merged(located: list[Located]) -> list[Located]:
    """Make one finding of a cause that several processes have, with the bytes of them all."""
    merged: list[Located] = []
    for found in located:
        same = next((other for other in merged if _is_alike(found, other)), None)
        if same is None:
            merged.append(Located(replace(found.cause), list(found.processes), found.own_figures))
            continue
        same.processes += found.processes
        same.own_figures = same.own_figures or found.own_figures
        same.cause.unexplained_bytes += found.cause.unexplained_bytes
        for name in ("bytes", "bytes_per_step", "ceiling_bytes"):
            if getattr(same.cause, name) is not None:
                setattr(same.cause, name, getattr(same.cause, name) + (getattr(found.cause, name) or 0))
    return merged


def _share_out(located: list[Located], rate: int) -> None:
    """Give each growing cause its share of the whole job's growth, and put the largest first."""
    places = [place for place, found in enumerate(located) if _is_growth(found.cause)]
    for place in places:
        cause = located[place].cause
        if isinstance(cause.amount, Amount) and cause.bytes is not None:
            share = None
            if cause.bytes_per_step and rate > 0:
                share = min(cause.bytes_per_step / rate, 1)
            cause.amount = Amount(cause.bytes, share)
    in_order = sorted((located[place] for place in places), key=_order)
    for place, found in zip(places, in_order, strict=True):
        located[place] = found


def _order(found: Located) -> tuple[bool, int, int]:
    cause = found.cause
    return cause.certainty == "possible", -(cause.bytes_per_step or 0), -cause.at_stake
