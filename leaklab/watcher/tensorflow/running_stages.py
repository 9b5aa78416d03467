"""What the stages of a running tf.data iterator hold, read from TensorFlow's autotuning model."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any

from leaklab.recording.records import Stage, StageContents

# The stages that are there to hold elements, likeliest largest first.
BUFFERING = ("cache", "shuffle", "prefetch")

# The stages that make new elements, and hold some if they are parallel.
_MAKING = ("map", "batch", "padded_batch")
_MODEL_MODULE = "tensorflow.python.data.experimental.ops.iterator_model_ops"
# A part of the name in the model, to the kind. The first that fits counts.
_KINDS = {
    "MemoryCacheImpl": "cache",
    "FileCacheImpl": "cache",
    "Shuffle": "shuffle",
    "Prefetch": "prefetch",
    "DirectedInterleave": "other",  # Its inputs are the user's own stages, as a zip's are.
    "Interleave": "interleave",
    "FlatMap": "interleave",
    "Filter": "filter",
}
# The stages that run as another kind than their own name says.
_RUNS_AS = {"flat_map": "interleave", "from_generator": "interleave", "shuffle_and_repeat": "shuffle"}


@dataclass
class RunningStage:
    """One node of the autotuning model."""

    kind: str  # cache, shuffle, prefetch, interleave, filter or other.
    bytes: int  # What it holds now.
    elements: int
    # Those of the pipelines that an interleave has opened.
    inner: list[RunningStage] = field(default_factory=list)


def can_read_models() -> bool:
    """Whether this TensorFlow shows its autotuning model to Python."""
    return _MODEL_MODULE in sys.modules


def has_model(dataset: Any) -> bool:
    """Whether the iterators of this dataset will have a model that can be read."""
    options = vars(dataset).get("_options_attr")
    return can_read_models() and (options is None or options.autotune.enabled is not False)


def of_iterator(iterator: Any) -> list[RunningStage] | None:
    """Return its stages from the consumer to the source.

    None where it has no model, or none yet.
    """
    model = model_of(iterator)
    if model is None:
        return None
    return _from_here_to_the_source(model.nodes, model.output)


def model_of(iterator: Any) -> Any:
    """Return an iterator's model as a protocol buffer, or None."""
    try:
        return sys.modules[_MODEL_MODULE].get_model_proto(iterator)
    except (sys.modules["tensorflow.python.framework.errors_impl"].OpError, ValueError):
        return None


def _from_here_to_the_source(nodes: Any, key: int) -> list[RunningStage]:
    if key not in nodes:
        return []
    node = nodes[key]
    stage = RunningStage(
        kind=_kind_of(node),
        bytes=max(node.buffered_bytes, 0),
        elements=max(node.buffered_elements, 0),
    )
    inputs = [input_key for input_key in sorted(node.inputs) if input_key in nodes]
    if stage.kind == "interleave":  # Its first input feeds it, and it has opened the others.
        for opened in inputs[1:]:
            stage.inner += _from_here_to_the_source(nodes, opened)
        inputs = inputs[:1]

    stages = [stage]
    for input_key in inputs:
        stages += _from_here_to_the_source(nodes, input_key)
    return stages


def _kind_of(node: Any) -> str:
    for part_of_name, kind in _KINDS.items():
        if part_of_name in node.name:
            return kind
    return "other"


def contents_by_stage(stages: list[Stage], running: list[RunningStage]) -> dict[int, StageContents]:
    """Say what the stages that the program wrote hold, by their ids.

    They are paired with the running ones by kind and order: those have no names, and the optimiser
    adds and fuses them.
    """
    contents: dict[int, StageContents] = {}
    added_prefetch = _added_prefetch(stages, running)
    unpaired = stages
    for node in running:
        if node is added_prefetch:
            stage = _maker_before_any_buffer(unpaired)
        elif node.kind != "other":
            stage, unpaired = _first_that_runs_as(node.kind, unpaired)
        elif node.bytes:
            stage = _first_of(_MAKING, unpaired)
        else:
            continue
        if stage is not None:
            contents[stage.id] = _with_contents_of(node, contents.get(stage.id, StageContents(0, 0)))
    return contents


def _added_prefetch(stages: list[Stage], running: list[RunningStage]) -> RunningStage | None:
    """Find the prefetch of its own with which TensorFlow ends most pipelines, right under the root."""
    if len(running) < 2 or running[1].kind != "prefetch":
        return None
    written_prefetches = sum(stage.op == "prefetch" for stage in stages)
    running_prefetches = sum(node.kind == "prefetch" for node in running)
    if running_prefetches > written_prefetches:
        return running[1]
    # A new iterator has no nodes above a shuffle yet, so counting is not enough.
    last_buffer = _first_of(BUFFERING, stages)
    if last_buffer is None or last_buffer.op != "prefetch":
        return running[1]
    return None


def _maker_before_any_buffer(stages: list[Stage]) -> Stage | None:
    """Find the map or batch whose results an added prefetch holds, unless a buffer stands between the two."""
    stage = _first_of(_MAKING + BUFFERING, stages)
    if stage is not None and stage.op in _MAKING:
        return stage
    return None


def _first_of(ops: tuple[str, ...], stages: list[Stage]) -> Stage | None:
    return next((stage for stage in stages if stage.op in ops), None)


def _first_that_runs_as(kind: str, stages: list[Stage]) -> tuple[Stage | None, list[Stage]]:
    """Return the first stage of a kind and those after it.

    If there is none, all the stages remain.
    """
    for index, stage in enumerate(stages):
        if _RUNS_AS.get(stage.op, stage.op) == kind:
            return stage, stages[index + 1 :]
    return None, stages


def _with_contents_of(node: RunningStage, contents: StageContents) -> StageContents:
    nodes = [node, *node.inner]
    return StageContents(
        bytes=contents.bytes + sum(each.bytes for each in nodes),
        elements=contents.elements + sum(each.elements for each in nodes),
    )
