"""What the stages of a running tf.data iterator hold, read from TensorFlow's autotuning model."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

from leaklab.recording.records import Stage, StageContents

# The stages that are there to hold elements, likeliest largest first.
BUFFERING = ("cache", "shuffle", "prefetch")
# These keep what passes through them, and TensorFlow counts none of it.
COLLECTING = ("group_by_window", "unique")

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
    "GroupByWindow": "group_by_window",
    "Window": "window",
    "Unique": "unique",
}
# The stages that run as another kind than their own name says.
_RUNS_AS = {"flat_map": "interleave", "from_generator": "interleave", "shuffle_and_repeat": "shuffle"}
_OPENS_DATASETS = ("interleave", "group_by_window")
_NEAR = 8  # Nodes. One that is further from a stage says nothing of its elements.
_BESIDE_A_TENSOR = 150  # Bytes, measured: what a kept tensor costs beyond its values.
# Times the bytes that TensorFlow counts for a stage. Less is the difference between its elements and the earlier ones.
_CLEARLY_MORE = 2


class Flow(NamedTuple):
    """What a node has given out so far."""

    bytes: int = 0
    elements: int = 0

    @property
    def each(self) -> float:
        return self.bytes / max(self.elements, 1)


@dataclass
class RunningStage:
    """One node of the autotuning model."""

    kind: str  # One of the values of `_KINDS`, or other.
    bytes: int  # What it holds now.
    elements: int
    # Those of the pipelines that an interleave has opened.
    inner: list[RunningStage] = field(default_factory=list)
    given: Flow = field(default_factory=Flow)
    upstream: list[Flow] = field(default_factory=list)  # Of the chain of its first inputs, the nearest first.
    downstream: list[Flow] = field(default_factory=list)  # Of its consumers, likewise.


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
    return _from_here_to_the_source(model.nodes, model.output, [])


def model_of(iterator: Any) -> Any:
    """Return an iterator's model as a protocol buffer, or None."""
    try:
        return sys.modules[_MODEL_MODULE].get_model_proto(iterator)
    except (sys.modules["tensorflow.python.framework.errors_impl"].OpError, ValueError):
        return None


def _from_here_to_the_source(nodes: Any, key: int, downstream: list[Flow]) -> list[RunningStage]:
    if key not in nodes:
        return []
    node = nodes[key]
    stage = RunningStage(
        kind=_kind_of(node),
        bytes=max(node.buffered_bytes, 0),
        elements=max(node.buffered_elements, 0),
        given=Flow(node.bytes_produced, node.num_elements),
        downstream=downstream,
    )
    inputs = [input_key for input_key in sorted(node.inputs) if input_key in nodes]
    if stage.kind in _OPENS_DATASETS:  # Its first input feeds it, and it has opened the others.
        for opened in inputs[1:]:
            stage.inner += _from_here_to_the_source(nodes, opened, [])
        inputs = inputs[:1]

    stages = [stage]
    for input_key in inputs:
        stages += _from_here_to_the_source(nodes, input_key, [stage.given, *downstream[: _NEAR - 1]])
    if len(stages) > 1:
        stage.upstream = [stages[1].given, *stages[1].upstream[: _NEAR - 1]]
    return stages


def _kind_of(node: Any) -> str:
    for part_of_name, kind in _KINDS.items():
        if part_of_name in node.name:
            return kind
    return "other"


def contents_by_stage(stages: list[Stage], running: list[RunningStage]) -> dict[int, StageContents]:
    """Say what the stages that the program wrote hold, by their ids."""
    contents: dict[int, StageContents] = {}
    for stage, node in paired(stages, running):
        before = contents.get(stage.id, StageContents(0, 0))
        held = _held_by(node, stage)
        contents[stage.id] = StageContents(before.bytes + held.bytes, before.elements + held.elements)
    return contents


def paired(stages: list[Stage], running: list[RunningStage]) -> Iterator[tuple[Stage, RunningStage]]:
    """Pair the stages that the program wrote with the running ones, by kind and order.

    Those have no names, and the optimiser adds and fuses them.
    """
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
            yield stage, node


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


def _held_by(node: RunningStage, stage: Stage) -> StageContents:
    if node.kind == "unique":
        return _kept_tensors(node.given.elements, node.given.each)
    if node.kind == "group_by_window":
        return _waiting_for_a_window(node, stage.joined)
    nodes = [node, *node.inner]
    elements = sum(each.elements for each in nodes)
    packed = node.elements * (stage.packed_bytes or 0)
    return StageContents(sum(map(_bytes_with_strings, nodes)) + packed, elements)


def _bytes_with_strings(node: RunningStage) -> int:
    """An allocator that keeps statistics leaves strings out of a buffer's bytes. They are in what it gives out."""
    like_those_given = round(node.elements * node.given.each)
    if node.kind in BUFFERING and like_those_given > _CLEARLY_MORE * node.bytes:
        return like_those_given
    return node.bytes


def _waiting_for_a_window(node: RunningStage, joined: int | None) -> StageContents:
    """Return what a group_by_window has taken in and not yet given out."""
    taken = next(iter(node.upstream), Flow())
    if joined is None:
        return StageContents(0, 0)
    return _kept_tensors(max(taken.elements - joined * node.given.elements, 0), taken.each)


def _kept_tensors(elements: int, each: float) -> StageContents:
    return StageContents(round(elements * (each + _BESIDE_A_TENSOR)), elements)


def bytes_each_nearby(node: RunningStage) -> int:
    """Guess the size of a stage's ragged or sparse elements, from the nearest stages whose bytes are counted.

    Those are such as the records that they are parsed from, and the padded batches that are made of them.
    """
    taken = node.given.elements
    if node.kind != "cache":  # A cache has given out all that it holds.
        taken += node.elements
    if not node.given.elements:
        return 0
    handles = _CLEARLY_MORE * node.given.each
    before = _first_above(handles, [flow.bytes / taken for flow in node.upstream])
    after = _first_above(handles, [flow.bytes / node.given.elements for flow in node.downstream])
    return round(max(before, after))


def _first_above(least: float, sizes: list[float]) -> float:
    return next((size for size in sizes if size > least), 0)
