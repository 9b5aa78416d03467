"""Threads and pools that never end."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import holders, thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.suspicions import TryAndCompare
from leaklab.analysis.symptoms.resident import GrowthOutsideMalloc
from leaklab.model.result import Json, place
from leaklab.model.site import Site
from leaklab.model.units import counted, size


class ThreadAction(PlainAction):
    STOP_OR_REUSE = "Tell each thread to stop and join it, or shut the pool down; better, start one and reuse it."
    END_AND_JOIN = "End and join each thread."


@dataclass(frozen=True)
class ThreadsStay(Facts):
    count: float
    function: str
    defined_at: Site | None
    variable_bytes: float  # Of each thread.

    def summary(self) -> str:
        return f"{counted(self.count, 'thread')} started here never ended, and each keeps all that it refers to."

    def details(self) -> list[str]:
        sentences = []
        if self.defined_at:
            sentences.append(f"They run {self.function} ({place(*self.defined_at)}).")
        if self.variable_bytes > thresholds.BYTES_A_THREAD:
            sentences.append(f"The variables of each hold {size(self.variable_bytes)}.")
        return sentences

    def data(self) -> Json:
        return {"threads": self.count, "function": self.function}


@dataclass(frozen=True)
class StacksStay(Facts):
    count: float

    def summary(self) -> str:
        return f"{self.count:,.0f} threads started here never ended, and each keeps its stack."

    def data(self) -> Json:
        return {"threads": self.count}


class Thread(Kind):
    name = "thread"

    def claims(self) -> list[Claim]:
        return [self._claim(group) for group in self.evidence.multiplying("threads")]

    def explain_outside_malloc(self, growth: GrowthOutsideMalloc) -> Cause | None:
        threads = growth.threads
        if threads is None or growth.mapped_at:
            return None
        facts = StacksStay(threads.alive.last)
        cause = Cause(self.name, threads.record.site, "threads", facts, ThreadAction.END_AND_JOIN)
        if not growth.was_traced:  # Then another line may map the memory just as well.
            cause.certainty = "possible"
            cause.action = TryAndCompare(cause.action)
        return cause

    def _claim(self, threads: GroupHistory) -> Claim:
        record = threads.record
        variable_bytes = 0.0
        if frames := holders.follow(self.evidence.censuses).get(f"threads {record.id}"):
            variable_bytes = frames.record.bytes / max(threads.alive.at(frames.last_step), 1)
        facts = ThreadsStay(threads.alive.last, record.name, record.runs, variable_bytes)
        return Claim(
            cause=Cause(self.name, record.site, "threads", facts, ThreadAction.STOP_OR_REUSE),
            owner="threads",
            held=threads.alive * (variable_bytes + thresholds.BYTES_A_THREAD),
            measured_part=threads.alive * variable_bytes,
            count=threads.alive,
            stretch=thresholds.THREAD_STRETCH,
            may_hold_more=True,
            objects=("thread",),
            outranks_containers=True,
        )
