"""Child processes that never end, or that grow."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from leaklab.analysis import holders, thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence, GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms.restarted_children import GrowthUntilRestart
from leaklab.model.result import Json, place
from leaklab.model.site import Site
from leaklab.model.units import counted, size
from leaklab.recording import records


class ChildAction(PlainAction):
    END_EACH = "End each one when it is done with: close its pipes, terminate() it, and wait() or join() for it."
    RUN_WITHOUT_WORKERS = "Run it under leaklab with the workers' code in the main process, to find what that keeps."
    WATCH_IT_ALONE = (
        "Run the worker's code under leaklab by itself, or restart workers now and then (maxtasksperchild)."
    )


@dataclass(frozen=True)
class BoundInTheChild:
    path: str

    def advice(self) -> str:
        return f"Clear or bound {self.path} in the worker, or restart workers (maxtasksperchild)."


@dataclass(frozen=True)
class ChildrenStay(Facts):
    count: float
    bytes_each: float

    def summary(self) -> str:
        return f"{counted(self.count, 'process', 'processes')} started here are still running."

    def details(self) -> list[str]:
        return [f"Each has {size(self.bytes_each)} of its own, without the pages that it shares."]

    def data(self) -> Json:
        return {"processes": self.count}


@dataclass(frozen=True)
class ContainerInAChild(Facts):
    path: str
    bytes: int
    pid: int
    started_at: Site | None

    def summary(self) -> str:
        return f"Inside a worker process, {self.path} keeps growing."

    def details(self) -> list[str]:
        sentences = [f"It held {size(self.bytes)} in process {self.pid}."]
        if self.started_at:
            sentences.append(f"It was started at {place(*self.started_at)}.")
        return sentences

    def data(self) -> Json:
        return {"pid": self.pid}


@dataclass(frozen=True)
class ChildGrows(Facts):
    def summary(self) -> str:
        return "A child process keeps growing."

    def details(self) -> list[str]:
        return [
            "A forked worker also copies each page on which it touches a Python object: keep shared data in arrays."
        ]


class ChildProcess(Kind):
    name = "child-process"

    def claims(self) -> list[Claim]:
        evidence = self.evidence
        claims = []
        of_no_group = evidence.series(lambda point: point.sample.children)
        for group in evidence.groups("processes"):
            if evidence.gain_of(group.bytes) > 0 and group.bytes.last > 0:
                claims.append(self._claim(group))
                of_no_group += group.bytes * -1
        least = thresholds.UNGROUPED_CHILDREN_SHARE * evidence.gain
        if evidence.gain_of(of_no_group) > least > 0 and of_no_group.last > 0:
            held = self._without_their_start(of_no_group)
            claims.append(Claim(cause=self._growth_inside(None), owner="children", held=held, basis=Basis.SIZED))
        return claims

    def explain_restarted_children(self, growth: GrowthUntilRestart) -> Cause | None:
        groups = [group for group in self.evidence.groups("processes") if group.bytes.values.max() >= growth.gain]
        cause = self._growth_inside(next((group.record.site for group in groups), None))
        cause.amount = growth
        if cause.certainty == "possible":
            cause.action = ChildAction.RUN_WITHOUT_WORKERS
            cause.unexplained_bytes = round(growth.gain)
        else:
            cause.bytes = round(growth.gain)
            cause.bytes_per_step = round(growth.gain / growth.steps)
        return cause

    def _claim(self, children: GroupHistory) -> Claim:
        site = children.record.site
        if self.evidence.multiplies(children.alive):
            facts = ChildrenStay(children.alive.last, children.bytes.last / max(children.alive.last, 1))
            cause = Cause(self.name, site, "child processes", facts, ChildAction.END_EACH)
            held = children.bytes
        else:
            cause = self._growth_inside(site)
            held = self._without_their_start(children.bytes)
        return Claim(
            cause=cause,
            owner="children",
            held=held,
            basis=Basis.SIZED,
            objects=("process",),
        )

    def _without_their_start(self, private: Series) -> Series:
        """Leave out what workers take when they start, which is no part of what grows in them."""
        evidence = self.evidence
        grown = evidence.gain_of(private) / evidence.span * (evidence.end - evidence.growth.onset)
        return private.less(max(private.last - grown, 0))

    def _growth_inside(self, started_at: Site | None) -> Cause:
        """Name the container that grows inside a child, if a child's censuses show one."""
        by_pid = _later_censuses(self.evidence)
        for pid in sorted(by_pid, key=lambda pid: -_gained(by_pid[pid])):
            top = max(holders.growing(by_pid[pid]), key=lambda holder: holder.bytes.added, default=None)
            if top and top.bytes.added > thresholds.CHILD_CONTAINER_SHARE * _gained(by_pid[pid]):
                facts = ContainerInAChild(top.path, top.record.bytes, pid, started_at)
                site = self._line_of(top.record) or started_at
                return Cause(self.name, site, top.path, facts, BoundInTheChild(top.path))
        return Cause(
            self.name, started_at, "child processes", ChildGrows(), ChildAction.WATCH_IT_ALONE, certainty="possible"
        )

    def _line_of(self, holder: records.Holder) -> Site | None:
        if holder.role == "memo":
            return holder.site
        return self.evidence.code.adder(holder.path, holder.owner or holder.scope) or holder.site


def _later_censuses(evidence: Evidence) -> dict[int, holders.Censuses]:
    """Return each child's later censuses, by their turn. The first ones see what it loads to begin with."""
    by_pid: dict[int, list[records.Census]] = defaultdict(list)
    for census in evidence.recording.censuses:
        if census.pid is not None:
            by_pid[census.pid].append(census)
    later = {}
    for pid, censuses in by_pid.items():
        skipped = min(len(censuses) // 2, max(len(censuses) - thresholds.FEWEST_CHILD_CENSUSES, 0))
        later[pid] = list(enumerate(censuses))[skipped:]
    return later


def _gained(censuses: holders.Censuses) -> float:
    return Series((turn, census.anon or 0) for turn, census in censuses).added
