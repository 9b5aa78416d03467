"""A `Dataset.cache()` that keeps its elements in memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import stages
from leaklab.analysis.symptoms.stages import ENDLESS, StageHistory
from leaklab.model.result import Json, place
from leaklab.model.units import counted, size


class CacheAction(PlainAction):
    CACHE_TO_A_FILE = (
        "Give cache() a file name so that it goes to disk, or cache before the step that makes elements large."
    )
    CACHE_TO_A_DISK = "Give cache() a file on a disk: /dev/shm and other folders in tmpfs are memory."
    CACHE_BEFORE_REPEAT = (
        "Put cache() before repeat(), or remove it: a cache of an endless dataset never stops growing."
    )


@dataclass(frozen=True)
class CacheFacts(Facts):
    elements: float
    element_bytes: float | None
    capacity: int | None  # None if its input's length is not known, and ENDLESS if it has none.
    was_sized: bool  # TensorFlow told its bytes.
    is_filling: bool
    in_tmpfs: bool = False
    from_files: bool = False  # Its capacity is an estimate from their sizes.
    unsized: bool = False  # Its elements are ragged or sparse, and `element_bytes` is only what TensorFlow counts.
    guessed_bytes: int | None = None  # Of such an element.

    @property
    def bytes_when_full(self) -> float | None:
        if self.capacity is None or self.capacity == ENDLESS or not self.element_bytes:
            return None
        return self.capacity * self.element_bytes

    def summary(self) -> str:
        elements = counted(self.elements, "element")
        if self.in_tmpfs or not self.was_sized:
            elements = f"about {elements}"
        if self.in_tmpfs:
            return f"cache() writes its file to tmpfs, which is memory. It has {elements}, and {self._extent()}."
        return f"cache() keeps {elements} in memory, and {self._extent()}."

    def details(self) -> list[str]:
        sentences = []
        if self.unsized:
            sentences.append(stages.on_unsized_elements(self.guessed_bytes))
        elif self.element_bytes:
            sentences.append(f"An element takes {size(self.element_bytes)}.")
        if not self.was_sized:
            sentences.append("TensorFlow gives no bytes for this pipeline, so its share is estimated from the steps.")
        if self.in_tmpfs:
            sentences.append("The file is in no process's resident size, but it counts toward the job's limit.")
        if self.is_filling and self.capacity is None:
            sentences.append("The length of its input is not known, so neither is its ceiling.")
        if self.is_filling and self.from_files:
            sentences.append(
                "The length of its input is estimated from the sizes of its files and their first records."
            )
        return sentences

    def data(self) -> Json:
        capacity = self.capacity
        if capacity == ENDLESS:
            capacity = None
        element_bytes = self.element_bytes
        if self.unsized:
            element_bytes = None
        return {
            "op": "cache",
            "elements": self.elements,
            "capacity": capacity,
            "element_bytes": element_bytes,
            "endless": self.capacity == ENDLESS,
            "filling": self.is_filling,
            "in_tmpfs": self.in_tmpfs,
        }

    def _extent(self) -> str:
        if not self.is_filling:
            return "is full"
        if self.capacity == ENDLESS:
            return "its input has no end"
        if self.bytes_when_full is None:
            return "is still filling"
        room = f"{self.capacity:,}"
        if self.from_files:
            room = f"about {room}"
        if self.unsized:
            return f"has room for {room}"
        return f"has room for {room} ({size(self.bytes_when_full)})"


class DatasetCache(Kind):
    name = "dataset-cache"

    def claims(self) -> list[Claim]:
        caches = stages.in_memory(self.evidence, caches=True) + stages.in_tmpfs(self.evidence)
        return stages.distinct([self._claim(cache) for cache in caches])

    def notes(self) -> list[str]:
        in_files = [stage for stage in self.evidence.recording.stages if stage.on_disk]
        on_disk = [stage.site for stage in in_files if stage.site and not stage.in_tmpfs]
        distinct_places = dict.fromkeys(place(*site) for site in on_disk)
        return [f"The cache at {where} is on disk, and holds no memory." for where in distinct_places]

    def _claim(self, cache: StageHistory) -> Claim | None:
        stage = cache.record
        was_sized = cache.was_sized
        if was_sized:
            element_bytes: float | None = _measured_element_bytes(cache)
        elif cache.elements.last or not cache.pipeline.measured:
            element_bytes = stage.element_bytes
            cache = self._estimated(cache)
        else:
            return None  # TensorFlow tells that it is empty.

        facts = CacheFacts(cache.elements.last, element_bytes, stage.capacity, was_sized, self._is_filling(cache.bytes))
        guess = stages.guessed_element_bytes(stage, self.evidence)
        facts = replace(facts, from_files=stage.from_files, unsized=stage.unsized, guessed_bytes=guess)
        action = CacheAction.CACHE_TO_A_FILE
        holder = "cache()"
        if stage.in_tmpfs:
            facts = replace(facts, in_tmpfs=True)
            action = CacheAction.CACHE_TO_A_DISK
            holder = "cache()'s file in tmpfs"
        if stage.capacity == ENDLESS:
            action = CacheAction.CACHE_BEFORE_REPEAT
        claim = Claim(
            cause=Cause(self.name, stage.site or cache.pipeline.site, holder, facts, action),
            owner="datasets",
            held=cache.bytes,
            finite=not (facts.is_filling and cache.may_have_no_end),
            ceiling=_ceiling(facts, cache.bytes),
            count=cache.elements,
            may_hold_more=stage.element_bytes is None or stage.unsized,
            is_open_ended=True,
        )
        if was_sized:
            claim.basis = Basis.SIZED
            claim = stages.widened(claim, cache, self.evidence)
        elif element_bytes:
            claim.stretch = thresholds.ESTIMATED_CACHE_STRETCH
            claim.lines = stages.lines_that_read(cache.pipeline, self.evidence)
        else:
            claim.basis = Basis.GUESSED
        if cache.bytes.at(self.evidence.first) > thresholds.FULL_FROM_THE_START_SHARE * cache.bytes.last:
            return stages.filled_from_the_start(claim, cache.pipeline, self.evidence)
        return claim

    def _estimated(self, cache: StageHistory) -> StageHistory:
        """Fill in a cache that TensorFlow gives no bytes for, from its elements or else from the steps."""
        stage = cache.record
        elements = cache.elements
        if not elements.last:
            most = math.inf
            if stage.capacity is not None and stage.capacity != ENDLESS:
                most = stage.capacity
            elements = self.evidence.series(lambda point: min(point.step * stage.per_step, most))
        held = elements * (stage.element_bytes or thresholds.BYTES_AN_UNKNOWN_ELEMENT)
        return replace(cache, bytes=held, elements=elements)

    def _is_filling(self, held: Series) -> bool:
        """Whether it has grown of late, or has been emptied and begins anew."""
        evidence = self.evidence
        of_late = evidence.end - thresholds.STILL_FILLING_SHARE_OF_RUN * (evidence.end - evidence.first)
        was_emptied = bool(held.last < thresholds.EMPTIED_SHARE * held.values.max())
        return held.last > held.at(of_late) or was_emptied


def _measured_element_bytes(cache: StageHistory) -> float:
    fullest = int(cache.bytes.values.argmax())
    held = float(cache.bytes.values[fullest])
    elements = float(cache.elements.values[fullest])
    if elements == 0 and stages.has_a_length(cache.record):  # A complete cache tells its bytes alone.
        return held / (cache.record.capacity or 1)
    return held / max(elements, 1) + thresholds.BYTES_BESIDE_A_CACHED_TENSOR


def _ceiling(facts: CacheFacts, held: Series) -> float | None:
    if not facts.is_filling:
        return held.last
    if facts.bytes_when_full is None:
        return None
    return max(facts.bytes_when_full, held.last)
