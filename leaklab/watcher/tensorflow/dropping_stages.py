"""The stages of a running pipeline that can take in elements for ever and give out none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from leaklab.recording.records import Stage

# A part of a node's name in the autotuning model, to the method that makes it. The first that fits counts.
_DROPPING = {
    "Filter": "filter",
    "IgnoreErrors": "ignore_errors",
    "Unique": "unique",
    "Unbatch": "unbatch",
    "FlatMap": "flat_map",
    "DirectedInterleave": "",
    "Interleave": "flat_map",
}
# The other stages that run as a flat_map or an interleave.
_OPENING = ("interleave", "from_generator", "tfrecord", "text_line", "fixed_length_record")
# These hand an error on, and do not count it as an element.
_HANDING_ERRORS_ON = ("Map", "ParallelMap", "Batch", "ParallelBatch", "PaddedBatch", "Prefetch", "ParseExample")
_WITH_NO_KNOWN_END = ("from_generator", "range", "random")


class Throughput(NamedTuple):
    """What such a stage has done so far."""

    stage: int  # The id of the stage that the program wrote, or of the one that opened this one's dataset.
    op: str
    taken: int
    passed: int
    held_up: tuple[int, ...] = ()  # Counts that change if the pipeline as a whole gets on, or a shuffle fills.
    joined: int = 1  # So many elements may be taken in for one that reaches the stage.
    # For each `repeat()` that feeds it, a number that changes with each pass. Empty unless they give all its input.
    passes: tuple[int, ...] = ()
    has_no_known_end: bool = False  # Its input is no file and no array.


def throughputs(model: Any, stages: list[Stage]) -> dict[int, Throughput]:
    """Return the counts of each dropping stage in an iterator's model, by its node. `stages` are those written."""
    if model is None or model.output not in model.nodes:
        return {}
    nodes = model.nodes
    unpaired = list(stages)
    found = {}
    for node in _outside_interleaves(nodes, nodes[model.output]):
        stage = next((stage for stage in unpaired if _runs_as(stage) == _op_of(node)), None)
        if stage is None:
            continue
        unpaired.remove(stage)
        opened = [inner for root in _opened_by(nodes, node) for inner in _outside_interleaves(nodes, root)]
        for dropping in [node, *filter(_op_of, opened)]:
            found[dropping.id] = _throughput(model, dropping, stage, stages)
    return found


def _throughput(model: Any, node: Any, stage: Stage, stages: list[Stage]) -> Throughput:
    op = _op_of(node)
    upstream = _with_its_inputs(stage, stages)
    feeding = _inputs(model.nodes, node)[:1]
    held_up = [model.nodes[model.output].num_elements]
    joined = 1
    if op == "ignore_errors":
        joined = max(each.per_step for each in upstream) // stage.per_step
        while feeding and feeding[0].name.startswith((*_HANDING_ERRORS_ON, "Shuffle")):
            below = _inputs(model.nodes, feeding[0])[:1]
            if not below or feeding[0].name.startswith("ShuffleAndRepeat"):
                break
            if feeding[0].name.startswith("Shuffle"):
                held_up.append(feeding[0].num_elements + feeding[0].buffered_elements)
            feeding = below
    passes = [number for source in feeding for number in _passes(model.nodes, source) or ()]
    return Throughput(
        stage=stage.id,
        op=op,
        taken=sum(source.num_elements for source in feeding),
        passed=node.num_elements,
        held_up=tuple(held_up),
        joined=joined,
        passes=tuple(passes),
        has_no_known_end=any(each.op in _WITH_NO_KNOWN_END for each in upstream),
    )


def _passes(nodes: Any, node: Any) -> list[int] | None:
    """Return the id of the node that each repeat reads, which is made anew for each pass.

    None if any of the input does not come through a repeat.
    """
    inputs = _inputs(nodes, node)
    if node.name.startswith(("ForeverRepeat", "ShuffleAndRepeat")):
        return [max(node.inputs, default=0)]
    if _op_of(node) == "flat_map":
        return _passes_of_all(nodes, inputs[1:]) or _passes_of_all(nodes, inputs[:1])
    return _passes_of_all(nodes, inputs)


def _passes_of_all(nodes: Any, inputs: list[Any]) -> list[int] | None:
    numbers: list[int] = []
    for source in inputs:
        found = _passes(nodes, source)
        if found is None:
            return None
        numbers += found
    return numbers or None


def _outside_interleaves(nodes: Any, node: Any) -> Iterator[Any]:
    """Yield a node and all that feed it, from the consumer to the source, without the datasets that they open."""
    yield node
    inputs = _inputs(nodes, node)
    if _op_of(node) == "flat_map":
        inputs = inputs[:1]
    for source in inputs:
        yield from _outside_interleaves(nodes, source)


def _opened_by(nodes: Any, node: Any) -> list[Any]:
    if _op_of(node) != "flat_map":
        return []
    return _inputs(nodes, node)[1:]


def _inputs(nodes: Any, node: Any) -> list[Any]:
    return [nodes[key] for key in sorted(node.inputs) if key in nodes]


def _op_of(node: Any) -> str:
    """Return the method that made a node, or nothing if it drops no elements."""
    return next((op for part, op in _DROPPING.items() if part in node.name), "")


def _runs_as(stage: Stage) -> str:
    if stage.op in _OPENING:
        return "flat_map"
    return stage.op


def _with_its_inputs(stage: Stage, stages: list[Stage]) -> list[Stage]:
    wanted = {stage.id}
    for each in stages:  # A consumer stands before its inputs.
        if each.id in wanted:
            wanted.update(each.inputs)
    return [each for each in stages if each.id in wanted]
