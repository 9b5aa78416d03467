"""Stages that one line puts on top of a dataset again and again, as `data = data.shuffle(n)` does in each epoch."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import latest

Line = tuple[str, Site | None]  # An op, and where it is called.


@dataclass(frozen=True)
class Layers:
    """The stages that one line has made in one pipeline."""

    pipeline: records.Pipeline
    stages: list[records.Stage]


def layers_by_line(evidence: Evidence) -> dict[Line, list[Layers]]:
    """Return the lines that have more stages in each later pipeline, with their pipelines in the order of time."""
    by_line: dict[Line, list[Layers]] = {}
    for pipeline in sorted(latest(evidence.recording.pipelines), key=lambda pipeline: pipeline.t):
        made: dict[Line, list[records.Stage]] = {}
        for stage in pipeline.stages:
            made.setdefault((stage.op, stage.site), []).append(stage)
        for line, stages in made.items():
            by_line.setdefault(line, []).append(Layers(pipeline, stages))
    return {line: layers for line, layers in by_line.items() if line[1] and _keeps_deepening(layers)}


def _keeps_deepening(layers: list[Layers]) -> bool:
    rises = 0
    deepest = len(layers[0].stages)
    for each in layers:
        if len(each.stages) > deepest:
            deepest = len(each.stages)
            rises += 1
    return rises >= thresholds.FEWEST_STAGES_STACKED
