"""How the stages of each tf.data pipeline changed between two steps."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.diff.change import Change
from leaklab.analysis.series.timeline import Point
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording, latest


@dataclass
class StageChange:
    stage: records.Stage
    depth: int
    bytes: Change | None  # None where TensorFlow does not tell.
    elements: Change | None


@dataclass
class Pipeline:
    site: Site | None
    stages: list[StageChange]

    @property
    def bytes(self) -> Change:
        held = [row.bytes for row in self.stages if row.bytes]
        return Change(sum(change.before for change in held), sum(change.after for change in held))


def pipelines_between(recording: Recording, first: Point, second: Point) -> list[Pipeline]:
    old, new = (point.sample.stages for point in (first, second))
    # A pipeline that is built anew for each epoch appears once, as the one that holds the most.
    by_shape: dict[str, Pipeline] = {}
    for record in latest(recording.pipelines):
        stages = record.stages
        if record.t > second.t and not any(stage.id in new for stage in stages):
            continue
        rows = []
        for stage, depth in _tree(stages):
            before, after = old.get(stage.id), new.get(stage.id)
            sizes = [Change(a or 0, b or 0) for a, b in zip(before or (0, 0), after or (0, 0), strict=False)]
            rows.append(StageChange(stage, depth, *(sizes if before or after else (None, None))))
        pipeline = Pipeline(record.site, rows)
        shape = repr([(stage.op, stage.site) for stage in stages])
        by_shape[shape] = max(pipeline, by_shape.get(shape, pipeline), key=lambda each: each.bytes.after)
    return sorted(by_shape.values(), key=lambda pipeline: -pipeline.bytes.after)


def _tree(stages: list[records.Stage]) -> list[tuple[records.Stage, int]]:
    """Source first, as the code reads. A straight chain stays at one depth, and each branch goes one deeper."""
    unseen = {stage.id: stage for stage in stages}
    rows, pending = [], [(stage.id, 0) for stage in stages[:1]]
    while pending:
        key, depth = pending.pop()
        if stage := unseen.pop(key, None):
            rows.append((stage, depth))
            inputs = stage.inputs
            pending += [(source, depth + (len(inputs) > 1)) for source in inputs]
    return [*((stage, 1) for stage in unseen.values()), *reversed(rows)]
