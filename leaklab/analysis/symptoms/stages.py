"""What the stages of tf.data pipelines hold, for the kinds that are about them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import stacked_stages, window_lines
from leaklab.model.site import Site
from leaklab.model.units import size
from leaklab.recording import records
from leaklab.recording.contents import latest

ENDLESS = -1  # The capacity of a stage whose input has no end.

_EMPTY = records.StageContents(bytes=0, elements=0)
# These hand on the very elements that they are given.
_PASSES_ON = ("shuffle", "prefetch", "repeat", "take", "skip", "filter", "options", "shard")


@dataclass(frozen=True)
class StageHistory:
    """One stage over the steps. Where TensorFlow tells nothing about it, both series are zero."""

    record: records.Stage
    pipeline: records.Pipeline
    bytes: Series
    elements: Series

    @property
    def was_sized(self) -> bool:
        return bool(self.bytes.values.max() > 0)

    def upstream(self) -> list[records.Stage]:
        return _upstream(self.record, self.pipeline)

    @property
    def may_have_no_end(self) -> bool:
        """For a stage that keeps what passes through it."""
        if self.record.capacity is None:  # A generator gives no sign of having an end, where files do.
            return any(above.op == "from_generator" for above in self.upstream())
        return self.record.capacity == ENDLESS


def _upstream(stage: records.Stage, pipeline: records.Pipeline) -> list[records.Stage]:
    """Return the chain of a stage's first inputs. Stages are listed from the consumer to the source."""
    chain = [stage]
    for other in pipeline.stages:
        if chain[-1].inputs[:1] == [other.id]:
            chain.append(other)
    return chain[1:]


def guessed_element_bytes(stage: records.Stage, evidence: Evidence) -> int | None:
    """Return the latest guess at the size of a stage's ragged or sparse elements, from the stages near it."""
    guesses = (point.sample.guessed_elements.get(stage.id) for point in reversed(evidence.timeline.points))
    return next(filter(None, guesses), None)


def widened(claim: Claim, stage: StageHistory, evidence: Evidence) -> Claim:
    """Let a claim on ragged or sparse elements take as much as the stages near it suggest, if the lines bear it out."""
    guess = guessed_element_bytes(stage.record, evidence)
    if not (guess and stage.elements.values.max()):
        return claim
    times = max(guess * stage.elements.values.max() / max(stage.bytes.values.max(), 1), 1)
    claim.measured_part = claim.held
    claim.held = claim.held * times
    claim.ceiling = claim.ceiling and claim.ceiling * times
    claim.basis = Basis.COUNTED
    claim.stretch = thresholds.GUESSED_ELEMENT_STRETCH
    claim.lines = lines_that_read(stage.pipeline, evidence)
    return claim


def history_of(stage: records.Stage, pipeline: records.Pipeline, evidence: Evidence) -> StageHistory:
    held = evidence.series(lambda point: point.sample.stages.get(stage.id, _EMPTY).bytes)
    elements = evidence.series(lambda point: point.sample.stages.get(stage.id, _EMPTY).elements)
    return StageHistory(stage, pipeline, held, elements)


def in_memory(evidence: Evidence, *, caches: bool) -> list[StageHistory]:
    """Return the caches, or all other stages, that may hold bytes of their own and are not stacked anew."""
    stacked = stacked_stages.layers_by_line(evidence)
    histories = []
    for pipeline in latest(evidence.recording.pipelines):
        for stage in pipeline.stages:
            if (
                (stage.op == "cache") == caches
                and (stage.op, stage.site) not in stacked
                and has_its_own(stage, pipeline)
            ):
                histories.append(history_of(stage, pipeline, evidence))
    return histories


def in_tmpfs(evidence: Evidence) -> list[StageHistory]:
    """Return the caches whose files take memory. TensorFlow does not count their elements, so those are estimated."""
    pipelines = latest(evidence.recording.pipelines)
    files = [_of_files(stage, each, evidence) for each in pipelines for stage in each.stages if stage.in_tmpfs]
    return [history for history in files if history.was_sized]


def _of_files(cache: records.Stage, pipeline: records.Pipeline, evidence: Evidence) -> StageHistory:
    held = evidence.series(lambda point: point.sample.tmpfs.get(cache.id, 0))
    if cache.element_bytes:
        return StageHistory(cache, pipeline, held, held * (1 / cache.element_bytes))
    most = math.inf
    if has_a_length(cache):
        most = cache.capacity or 0
    if not cache.unwritten and has_a_length(cache):
        return StageHistory(cache, pipeline, held, evidence.series(lambda _: most))
    return StageHistory(cache, pipeline, held, evidence.series(lambda point: min(point.step * cache.per_step, most)))


def has_its_own(stage: records.Stage, pipeline: records.Pipeline) -> bool:
    return not (stage.on_disk or _shares_a_cache(stage, pipeline))


def _shares_a_cache(stage: records.Stage, pipeline: records.Pipeline) -> bool:
    """Whether its elements come straight from a cache in memory. It then holds references, and no bytes."""
    if stage.op not in (*_PASSES_ON, "cache", "window"):
        return False
    source = next((above for above in _upstream(stage, pipeline) if above.op not in _PASSES_ON), None)
    return source is not None and source.op == "cache" and not source.on_disk


def on_unsized_elements(guessed_bytes: int | None) -> str:
    text = "TensorFlow does not size ragged or sparse elements."
    if guessed_bytes:
        text += (
            f" Their bytes are estimated from the growth, and from a stage nearby, where one has {size(guessed_bytes)}."
        )
    return text


def lines_that_read(pipeline: records.Pipeline, evidence: Evidence) -> list[Site | None]:
    """Return the lines that are charged for what a pipeline's stages allocate."""
    return [pipeline.site, *window_lines.sites_of_clocks(evidence, "dataset", "keras", "function", "session")]


def has_a_length(stage: records.Stage) -> bool:
    return stage.capacity not in (None, ENDLESS)


def distinct(claims: list[Claim | None]) -> list[Claim]:
    """Keep the largest of each set of like claims. A dataset that several pipelines are built on is one holder."""
    largest = {}
    for claim in sorted(filter(None, claims), key=lambda claim: claim.held.last):
        megabytes = round(claim.ceiling or 0, -6)
        largest[claim.cause.holder, claim.cause.site, megabytes] = claim
    return list(largest.values())


def filled_from_the_start(claim: Claim, pipeline: records.Pipeline, evidence: Evidence) -> Claim:
    """Mark a claim as full before the first step, and hold it to what the process gained since the pipeline began.

    TensorFlow also counts slices of an array, which cost nothing.
    """
    if not evidence.points:
        return claim
    before = evidence.timeline.point_at(pipeline.t).live
    later = [point.live for point in evidence.points if point.t >= pipeline.t] or [before]
    gained = float(np.percentile(later, thresholds.FULL_PERCENTILE)) - before
    claim.from_the_start = True
    claim.scale = min(max(gained / max(claim.held.last, 1), 0.0), 1.0)
    if not pipeline.measured and claim.scale < thresholds.ESTIMATE_BORNE_OUT_SHARE:
        claim.scale = 0.0
    return claim
