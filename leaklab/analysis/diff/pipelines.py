"""How the stages of each tf.data pipeline changed between two steps."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.diff.delta import Delta
from leaklab.analysis.diff.interval import Interval
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import latest

_EMPTY = records.StageContents(bytes=0, elements=0)


@dataclass
class StageChange:
    """What one stage held at the two steps. That is None where TensorFlow does not tell."""

    stage: records.Stage
    depth: int  # How many branchings lie between it and the consumer.
    bytes: Delta | None = None
    elements: Delta | None = None


@dataclass
class PipelineChange:
    """The stages of one pipeline, from its source to its consumer."""

    site: Site | None
    stages: list[StageChange]

    @property
    def bytes(self) -> Delta:
        """What all its stages held together."""
        known = [stage.bytes for stage in self.stages if stage.bytes]
        return Delta(sum(held.before for held in known), sum(held.after for held in known))


def pipeline_changes(interval: Interval) -> list[PipelineChange]:
    """Return the pipelines, first the one that holds the most.

    One that is built anew for each epoch appears once, as the latest of the copies that hold the most.
    """
    fullest: dict[object, PipelineChange] = {}
    for pipeline in latest(interval.run.recording.pipelines):
        if not _existed_by_the_end(pipeline, interval):
            continue
        stages = [_stage_change(stage, depth, interval) for stage, depth in _source_first(pipeline.stages)]
        change = PipelineChange(pipeline.site, stages)
        structure = tuple((stage.op, stage.site) for stage in pipeline.stages)
        if structure not in fullest or change.bytes.after >= fullest[structure].bytes.after:
            fullest[structure] = change
    return sorted(fullest.values(), key=lambda change: -change.bytes.after)


def _existed_by_the_end(pipeline: records.Pipeline, interval: Interval) -> bool:
    if pipeline.t <= interval.second.t:
        return True
    return any(stage.id in interval.second.sample.stages for stage in pipeline.stages)


def _stage_change(stage: records.Stage, depth: int, interval: Interval) -> StageChange:
    at_first = interval.first.sample.stages
    at_second = interval.second.sample.stages
    if stage.id not in at_first and stage.id not in at_second:
        return StageChange(stage, depth)
    before = at_first.get(stage.id, _EMPTY)
    after = at_second.get(stage.id, _EMPTY)
    return StageChange(stage, depth, Delta(before.bytes, after.bytes), Delta(before.elements, after.elements))


def _source_first(stages: list[records.Stage]) -> list[tuple[records.Stage, int]]:
    """Order the stages as the code reads, each with its depth.

    A straight chain stays at one depth, and each branch goes one deeper.
    """
    if not stages:
        return []
    unreached = {stage.id: stage for stage in stages}
    from_the_consumer = []
    waiting = [(stages[0].id, 0)]
    while waiting:
        stage_id, depth = waiting.pop()
        stage = unreached.pop(stage_id, None)
        if stage is None:
            continue
        from_the_consumer.append((stage, depth))
        if len(stage.inputs) > 1:
            depth += 1
        waiting += [(input_id, depth) for input_id in stage.inputs]
    as_branches = [(stage, 1) for stage in unreached.values()]
    return as_branches + from_the_consumer[::-1]
