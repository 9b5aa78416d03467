"""The buffer of a shuffle, prefetch, interleave, window or queue, and stages that are stacked anew."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import stacked_stages, stages
from leaklab.analysis.symptoms.stacked_stages import Layers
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
    FEWER_KEYS = "Use fewer keys or a smaller window_size: each element stays until the window of its key is full."
    UNIQUE_AHEAD = "Remove the duplicates once, ahead of training: unique() keeps every element that it has seen."
    SMALLER_WINDOW = "Take windows of indices or of smaller elements, or lower the window's size."


@dataclass(frozen=True)
class StackOnce:
    """Stop adding a stage to the dataset that already has it."""

    op: str

    def advice(self) -> str:
        advice = f"Call {self.op}() once, before the loop, or do not assign its result to the dataset that it reads."
        if self.op == "shuffle":
            advice += " One shuffle gives a new order in each epoch."
        return advice


_ACTION_BY_OP = {
    "cache": BufferAction.CACHE_OUTSIDE,
    "queue": BufferAction.SMALLER_QUEUE,
    "shuffle": BufferAction.SHUFFLE_EARLIER,
    "prefetch": BufferAction.PREFETCH_LESS,
    "interleave": BufferAction.INTERLEAVE_LESS,
    "group_by_window": BufferAction.FEWER_KEYS,
    "unique": BufferAction.UNIQUE_AHEAD,
    "window": BufferAction.SMALLER_WINDOW,
}
_COLLECTING = ("group_by_window", "unique")  # Nothing but their input limits what they keep.


@dataclass(frozen=True)
class BufferFacts(Facts):
    op: str
    elements: float
    element_bytes: float | None
    capacity: int | None
    opened_by: str | None  # The stage in each of whose datasets it lies, such as an interleave.
    was_sized: bool
    unsized: bool = False  # Its elements are ragged or sparse.
    guessed_bytes: int | None = None  # Of such an element.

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
        if self.unsized:
            sentences.append(stages.on_unsized_elements(self.guessed_bytes))
        elif self.element_bytes:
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


@dataclass(frozen=True)
class StagesStacked(Facts):
    op: str
    layers: int
    bytes_each: float
    was_sized: bool

    def summary(self) -> str:
        return (
            f"This line adds one more {self.op}() to the same dataset each time it runs, and there are {self.layers}."
        )

    def details(self) -> list[str]:
        sentences = [f"Each keeps elements of its own, about {size(self.bytes_each)}."]
        if not self.was_sized:
            sentences.append("TensorFlow gives no bytes for this pipeline, so its size is estimated.")
        return sentences

    def data(self) -> Json:
        return {"op": self.op, "stacked": self.layers}


class DatasetBuffer(Kind):
    name = "dataset-buffer"

    def claims(self) -> list[Claim]:
        claims = []
        for buffer in stages.in_memory(self.evidence, caches=False):
            if buffer.was_sized:
                claims.append(self._sized_claim(buffer))
            elif not buffer.pipeline.measured and buffer.record.op in ("shuffle", "prefetch", "queue"):
                claims.append(self._estimated_claim(buffer))
        claims += map(self._stacked_claim, stacked_stages.layers_by_line(self.evidence).values())
        return stages.distinct(claims)

    def _stacked_claim(self, history: list[Layers]) -> Claim | None:
        """Claim what all the stages of one line hold when they are full. They drain at the end of each pass."""
        evidence = self.evidence
        held = [self._bytes_in(layers) for layers in history]
        highest_so_far = np.maximum.accumulate(np.max([each.values for each in held], axis=0))
        if not highest_so_far[-1]:
            return None
        fullest = history[int(np.argmax([each.values.max() for each in held]))]
        stage = fullest.stages[0]
        deepest = max(len(layers.stages) for layers in history)
        facts = StagesStacked(stage.op, deepest, highest_so_far[-1] / len(fullest.stages), fullest.pipeline.measured)
        claim = Claim(
            cause=Cause(self._kind_of(stage.op), stage.site, f"{stage.op}()", facts, StackOnce(stage.op)),
            owner="datasets",
            held=Series(zip(held[0].steps, highest_so_far, strict=True)),
            basis=Basis.METERED,  # TensorFlow also counts slices of an array, which cost nothing.
        )
        if not facts.was_sized:
            claim.basis = Basis.COUNTED
            claim.count = claim.held * (1 / facts.bytes_each)
            claim.lines = stages.lines_that_read(fullest.pipeline, evidence)
        return claim

    def _bytes_in(self, layers: Layers) -> Series:
        pipeline = layers.pipeline
        own = [stage for stage in layers.stages if stages.has_its_own(stage, pipeline)]
        if not pipeline.measured:
            full = sum(max(stage.capacity or 0, 0) * (stage.element_bytes or 0) for stage in own)
            return self.evidence.series(lambda point: full * (point.t >= pipeline.t))
        ids = {stage.id for stage in own}
        return self.evidence.series(
            lambda point: sum(held.bytes for stage, held in point.sample.stages.items() if stage in ids)
        )

    def _kind_of(self, op: str) -> str:
        if op == "cache":
            return "dataset-cache"
        return self.name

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
            may_hold_more=buffer.record.element_bytes is None or buffer.record.unsized,
            finite=True,
        )
        if buffer.record.op in _COLLECTING:
            claim.finite = not buffer.may_have_no_end
            claim.is_open_ended = True
        elif buffer.record.capacity and element_bytes:
            claim.ceiling = max(buffer.record.capacity * element_bytes, held.last)
        else:
            claim.is_open_ended = claim.cause.kind != self.name  # It is a cache after all.
        return stages.widened(claim, buffer, evidence)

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
        claim = stages.widened(claim, buffer, self.evidence)
        if (claim.ceiling or 0) < thresholds.LEAST_BUFFER:
            return None
        return stages.filled_from_the_start(claim, buffer.pipeline, self.evidence)

    def _cause(self, buffer: StageHistory, elements: float, element_bytes: float | None) -> Cause:
        stage = buffer.record
        holder = stage.inner or stage
        opened_by = None
        if stage.inner:
            opened_by = stage.op
        kind = self._kind_of(holder.op)  # TensorFlow counts the caches inside an interleave as that stage's buffer.
        capacity = stage.capacity
        if stage.op in _COLLECTING:
            capacity = None
        facts = BufferFacts(holder.op, elements, element_bytes, capacity, opened_by, buffer.pipeline.measured)
        if stage.unsized:
            guess = stages.guessed_element_bytes(stage, self.evidence)
            facts = replace(facts, element_bytes=None, unsized=True, guessed_bytes=guess)
        action = _ACTION_BY_OP.get(holder.op, BufferAction.FEWER_AT_ONCE)
        return Cause(kind, holder.site or buffer.pipeline.site, f"{holder.op}()", facts, action)
