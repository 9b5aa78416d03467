"""Dataset iterators and half-read generators that are left alive."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction, at
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms import stages, window_lines
from leaklab.analysis.symptoms.containers import GrowingContainer
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.model.units import counted, size
from leaklab.recording import records
from leaklab.recording.contents import latest


class IteratorAction(PlainAction):
    LET_ITERATORS_GO = "Let each iterator go when its loop ends: keep it in a local variable, or make one and reuse it."
    CLOSE_GENERATORS = (
        "A half-read generator keeps its local variables. Call close() on each, or drop it when it is done with."
    )


@dataclass(frozen=True)
class StageBuffer:
    """What one stage holds for each iterator."""

    op: str
    site: Site | None
    bytes: float
    was_sized: bool


@dataclass(frozen=True)
class IteratorsStay(Facts):
    count: float
    largest_buffer: StageBuffer | None

    def summary(self) -> str:
        return f"{counted(self.count, 'dataset iterator')} made here are still alive, each with its buffers."

    def details(self) -> list[str]:
        buffer = self.largest_buffer
        if buffer is None or not buffer.bytes:
            return []
        return [f"The largest buffer of each is {buffer.op}(){at(buffer.site)}, with {size(buffer.bytes)}."]

    def data(self) -> Json:
        return {"iterators": self.count}


class Iterator(Kind):
    name = "iterator"

    def claims(self) -> list[Claim]:
        return [self._claim(group) for group in self.evidence.multiplying("iterators")]

    def explain_container(self, container: GrowingContainer) -> Cause | None:
        holder = container.holder
        if holder.record.role in ("memo", "notebook"):  # These are named as what they are, whatever they keep.
            return None
        least = max(thresholds.GENERATORS_SHARE * holder.length.added, thresholds.FEWEST_OBJECTS_GAINED)
        if holder.kept("generator").added < least:
            return None
        return container.cause(self.name, IteratorAction.CLOSE_GENERATORS, "half-read generator")

    def _claim(self, iterators: GroupHistory) -> Claim:
        site = iterators.record.site
        buffers = []
        for pipeline in latest(self.evidence.recording.pipelines):
            if pipeline.id == iterators.record.pipeline:
                site = site or pipeline.site
                buffers = self._buffers(pipeline)
        facts = IteratorsStay(iterators.alive.last, max(buffers, key=lambda buffer: buffer.bytes, default=None))
        bytes_each = thresholds.BYTES_AN_IDLE_ITERATOR + sum(buffer.bytes for buffer in buffers)
        return Claim(
            cause=Cause(self.name, site, "iterators", facts, IteratorAction.LET_ITERATORS_GO),
            owner="iterators",
            held=iterators.alive * bytes_each,
            measured_part=iterators.alive * sum(buffer.bytes for buffer in buffers if buffer.was_sized),
            count=iterators.alive,
            lines=window_lines.sites_of_clocks(self.evidence, "dataset"),
            stretch=thresholds.ITERATOR_STRETCH,
            may_hold_more=True,
            objects=("iterator",),
        )

    def _buffers(self, pipeline: records.Pipeline) -> list[StageBuffer]:
        buffers = []
        for stage in pipeline.stages:
            if stage.op == "cache":  # All iterators share it.
                continue
            seen = stages.history_of(stage, pipeline, self.evidence).bytes.values.max()
            when_full = (stage.capacity or 0) * (stage.element_bytes or 0)
            buffers.append(StageBuffer(stage.op, stage.site, max(seen, when_full), was_sized=bool(seen)))
        return buffers
