"""The buffer of a shuffle, prefetch, interleave or queue."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import stages
from leaklab.analysis.symptoms.stages import StageHistory
from leaklab.model.result import Json
from leaklab.model.units import counted, size


class BufferAction(PlainAction):
    CACHE_OUTSIDE = "Cache outside the function that opens each dataset, to a file, or not at all."
    SMALLER_QUEUE = "Lower the queue's capacity and min_after_dequeue, or queue smaller elements."
    SHUFFLE_EARLIER = (
        "Shuffle before the step that makes elements large (file names, say), and keep a small buffer here."
    )
    PREFETCH_LESS = "Prefetch two or three batches, or pass tf.data.AUTOTUNE."
    INTERLEAVE_LESS = "Lower cycle_length, or the buffers of the datasets that it opens."
    FEWER_AT_ONCE = "Lower num_parallel_calls or the batch size here."


_ACTION_BY_OP = {
    "cache": BufferAction.CACHE_OUTSIDE,
    "queue": BufferAction.SMALLER_QUEUE,
    "shuffle": BufferAction.SHUFFLE_EARLIER,
    "prefetch": BufferAction.PREFETCH_LESS,
    "interleave": BufferAction.INTERLEAVE_LESS,
}


@dataclass(frozen=True)
class BufferFacts(Facts):
    op: str
    elements: float
    element_bytes: float | None
    capacity: int | None
    opened_by: str | None  # The stage in each of whose datasets it lies, such as an interleave.
    was_sized: bool

    def summary(self) -> str:
        if not self.elements:
            return f"{self.op}() keeps a buffer."
        text = f"{self.op}() keeps a buffer of {counted(self.elements, 'element')}"
        if self.capacity and self.capacity > thresholds.ROOM_WORTH_A_MENTION * self.elements:
            text += f", of at most {self.capacity:,}"
        return f"{text}."

    def details(self) -> list[str]:
        sentences = []
        if self.opened_by:
            sentences.append(f"Each dataset that {self.opened_by}() has open has one.")
        if self.element_bytes:
            sentences.append(f"An element takes {size(self.element_bytes)}.")
        if not self.was_sized:
            sentences.append("TensorFlow gives no bytes for this pipeline, so its size is estimated.")
        return sentences

    def data(self) -> Json:
        return {
            "op": self.op,
            "elements": self.elements,
            "capacity": self.capacity,
            "element_bytes": self.element_bytes,
        }


class DatasetBuffer(Kind):
    name = "dataset-buffer"

    def claims(self) -> list[Claim]:
        claims = []
        for buffer in stages.in_memory(self.evidence, caches=False):
            if buffer.was_sized:
                claims.append(self._sized_claim(buffer))
            elif not buffer.pipeline.measured and buffer.record.op in ("shuffle", "prefetch", "queue"):
                claims.append(self._estimated_claim(buffer))
        return stages.distinct(claims)

    def _sized_claim(self, buffer: StageHistory) -> Claim | None:
        evidence = self.evidence
        held = buffer.bytes
        # A buffer drains at the end of each pass, and what matters is its size when full.
        full = float(np.percentile(held.values, thresholds.FULL_PERCENTILE))
        when_full = int(np.abs(held.values - full).argmin())
        elements = float(buffer.elements.values[when_full])
        element_bytes: float | None = buffer.record.element_bytes
        if elements:
            element_bytes = float(held.values[when_full]) / elements
        has_grown = evidence.gain_of(held) > thresholds.STILL_FILLING_SHARE_OF_BUFFER * full
        if not (evidence.ongoing and has_grown and held.last >= full):
            return self._full_claim(buffer, full, elements, element_bytes)
        claim = Claim(
            cause=self._cause(buffer, buffer.elements.last, element_bytes),
            owner="datasets",
            held=held,
            basis=Basis.SIZED,
            count=buffer.elements,
            may_hold_more=buffer.record.element_bytes is None,
            finite=True,
        )
        if buffer.record.capacity and element_bytes:
            claim.ceiling = max(buffer.record.capacity * element_bytes, held.last)
        else:
            claim.is_open_ended = claim.cause.kind != self.name  # It is a cache after all.
        return claim

    def _estimated_claim(self, buffer: StageHistory) -> Claim | None:
        """Claim for a buffer that TensorFlow gives no bytes for, by its capacity."""
        evidence = self.evidence
        stage = buffer.record
        if not (stage.capacity and stage.element_bytes):
            return None
        full = stage.capacity * stage.element_bytes
        before = evidence.timeline.point_at(buffer.pipeline.t).live
        gained = evidence.series(lambda point: point.live - before)
        # A shuffle is full before it gives anything. The others fill as fast as their source outruns the steps.
        may_be_filling = stage.op != "shuffle" and evidence.ongoing
        if not (may_be_filling and full > max(gained.last, thresholds.LARGE_GROWTH)):
            return self._full_claim(buffer, full, stage.capacity, stage.element_bytes)
        cause = self._cause(buffer, gained.last / stage.element_bytes, stage.element_bytes)
        return Claim(cause=cause, owner="datasets", held=gained, basis=Basis.GUESSED, finite=True, ceiling=full)

    def _full_claim(
        self, buffer: StageHistory, full: float, elements: float, element_bytes: float | None
    ) -> Claim | None:
        if full < thresholds.LEAST_BUFFER:
            return None
        highest_so_far = np.minimum(np.maximum.accumulate(buffer.bytes.values), full)
        held = Series(zip(buffer.bytes.steps, highest_so_far, strict=True))
        if not held.last:
            held = Series([(self.evidence.first, full)])
        claim = Claim(
            cause=self._cause(buffer, elements, element_bytes),
            owner="datasets",
            held=held,
            basis=Basis.SIZED,
            finite=True,
            ceiling=full,
        )
        return stages.filled_from_the_start(claim, buffer.pipeline, self.evidence)

    def _cause(self, buffer: StageHistory, elements: float, element_bytes: float | None) -> Cause:
        stage = buffer.record
        holder = stage.inner or stage
        opened_by = None
        if stage.inner:
            opened_by = stage.op
        kind = self.name
        if holder.op == "cache":  # TensorFlow counts the caches inside an interleave as that stage's buffer.
            kind = "dataset-cache"
        facts = BufferFacts(holder.op, elements, element_bytes, stage.capacity, opened_by, buffer.pipeline.measured)
        action = _ACTION_BY_OP.get(holder.op, BufferAction.FEWER_AT_ONCE)
        return Cause(kind, holder.site or buffer.pipeline.site, f"{holder.op}()", facts, action)
