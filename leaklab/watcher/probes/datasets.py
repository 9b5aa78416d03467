"""tf.data pipelines: each stage with the line that made it and the bytes that it holds."""

from __future__ import annotations

import sys
import weakref
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.patching import Function, Patches
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import interrupts, user_code
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.tensorflow import objects, pipelines, targets

_MOST_PIPELINES = 40
_MOST_STAGES = 150
_BUFFERING = ("cache", "shuffle", "prefetch")
_MAKING = ("map", "batch", "padded_batch")

# Outlives a session, since a notebook builds a dataset in one cell and watches it in another.
_lines: weakref.WeakKeyDictionary[Any, Site | None] = weakref.WeakKeyDictionary()
# The buffers of the datasets that a traced function makes, which are no inputs of the interleave that opens them.
_inner_buffers: weakref.WeakKeyDictionary[Any, list[tuple[str, Site | None]]] = weakref.WeakKeyDictionary()
_lasting_patches: Patches | None = None
# The iterators that Labs step through. Another session follows one only if its own steps read it.
OF_LABS: weakref.WeakSet[Any] = weakref.WeakSet()


def remember_lines() -> None:
    """From now on, note the line of every new dataset, whether or not anything is being watched."""
    global _lasting_patches
    if _lasting_patches is None:
        _lasting_patches = Patches(Recorder(lambda _: None).guard)
        _lasting_patches.wrap(targets.NEW_DATASET, _noting_the_line)
        _lasting_patches.apply()


def _noting_the_line(original: Function) -> Function:
    def construct(dataset: Any, *arguments: Any, **keywords: Any) -> None:
        original(dataset, *arguments, **keywords)
        try:
            _note_the_line(dataset)
        except Exception as error:  # No session may be there to tell, and the stage merely lacks its line.
            interrupts.raise_if_the_programs(error)

    return construct


def _note_the_line(dataset: Any) -> None:
    if type(dataset).__hash__ is object.__hash__:
        _lines[dataset] = site = user_code.caller_site()
        op = pipelines.operation(dataset)
        if op in _BUFFERING and (graph := pipelines.current_graph()) is not None:
            _inner_buffers.setdefault(graph, []).append((op, site))


@dataclass
class _Pipeline:
    id: int
    stages: list[Record]
    newest: weakref.ref[Any] | None = None
    caches: dict[int, weakref.ref[Any]] = field(default_factory=dict)
    held: dict[int, list[int]] = field(default_factory=dict)


class Datasets:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder = recorder
        self._pipelines: dict[tuple[Any, ...], _Pipeline] = {}
        self._watched: set[weakref.ref[Any]] = set()
        # Thread to the place where it last dropped an iterator. TensorFlow can idle there for a minute.
        self.teardowns: dict[int, tuple[int, int]] = {}
        if recorder.is_on("pipelines"):
            patches.wrap(targets.NEW_DATASET, _noting_the_line)
            patches.wrap(targets.NEW_ITERATOR, self._wrap_new_iterator)
            patches.wrap(targets.NEW_GRAPH_ITERATOR, self._wrap_graph_iterator)

    def _wrap_new_iterator(self, original: Function) -> Function:
        def create(iterator: Any, dataset: Any, *arguments: Any, **keywords: Any) -> Any:
            result = original(iterator, dataset, *arguments, **keywords)
            self._recorder.guard("pipelines", self._adopt, iterator, user_code.caller_site())
            return result

        return create

    def _wrap_graph_iterator(self, original: Function) -> Function:
        def create(dataset: Any, *arguments: Any, **keywords: Any) -> Any:
            result = original(dataset, *arguments, **keywords)
            if self._recorder.guard("pipelines", objects.building_graph):
                self._recorder.guard("pipelines", self._pipeline, dataset, user_code.caller_site(), False)
            return result

        return create

    def adopt_if_new(self, iterator: Any) -> None:
        """Follow an iterator that was made before the watching began."""
        if weakref.ref(iterator) not in self._watched and pipelines.dataset_of(iterator) is not None:
            self._adopt(iterator, None)

    def _adopt(self, iterator: Any, site: Site | None) -> None:
        dataset, eager = pipelines.dataset_of(iterator), not objects.building_graph()
        measured = eager and self._recorder.is_on("stage bytes") and pipelines.has_model(dataset)
        pipeline = self._pipeline(dataset, site, measured)
        if not eager:
            return
        self._watched.add(weakref.ref(iterator, self._dropped))
        if group := self._recorder.group("iterators", "iterator", site, pipeline=pipeline and pipeline.id):
            group.track(iterator)
        if pipeline is not None and measured:
            pipeline.newest = weakref.ref(iterator)

    def _dropped(self, reference: weakref.ref[Any]) -> None:
        self._watched.discard(reference)
        frame = sys._getframe().f_back
        if frame is not None:
            self.teardowns = {get_ident(): (id(frame.f_code), frame.f_lasti)}

    def _pipeline(self, dataset: Any, site: Site | None, measured: bool) -> _Pipeline | None:
        datasets = _flattened(pipelines.unwrap(dataset))
        key = tuple((type(stage), _lines.get(stage)) for stage in datasets)
        pipeline = self._pipelines.get(key)
        if pipeline is None:
            if len(self._pipelines) >= _MOST_PIPELINES:
                return None
            pipeline = self._pipelines[key] = _Pipeline(self._recorder.new_id(), self._describe(datasets))
            where = self._recorder.site(site)
            self._recorder.write("pipeline", id=pipeline.id, site=where, stages=pipeline.stages, measured=measured)
        pairs = zip(pipeline.stages, datasets, strict=True)
        pipeline.caches = {stage["id"]: weakref.ref(made) for stage, made in pairs if stage["op"] == "cache"}
        return pipeline

    def _describe(self, datasets: list[Any]) -> list[Record]:
        ids = {id(dataset): self._recorder.new_id() for dataset in datasets}
        per_step = {id(datasets[0]): 1}
        stages = []
        for dataset in datasets:
            op, upstream = pipelines.operation(dataset), pipelines.inputs(dataset)
            for above in upstream:
                per_step[id(above)] = per_step[id(dataset)] * pipelines.batch_size(dataset)
            stage = {
                "id": ids[id(dataset)],
                "op": "from_generator" if pipelines.is_generator(dataset) else op,
                "site": self._recorder.site(_lines.get(dataset)),
                "inputs": [ids[id(above)] for above in upstream if id(above) in ids],
                "element_bytes": pipelines.element_bytes(dataset),
                "capacity": _capacity(dataset, op),
                "on_disk": op == "cache" and pipelines.on_disk(dataset),
                "per_step": per_step[id(dataset)],
            }
            if stage["on_disk"] and pipelines.is_unwritten(dataset):
                stage["unwritten"] = True
            if (graph := pipelines.graph_of_opener(dataset)) is not None and graph in _inner_buffers:
                inner_op, site = min(_inner_buffers[graph], key=lambda entry: _BUFFERING.index(entry[0]))
                stage["inner"] = {"op": inner_op, "site": self._recorder.site(site)}
            stages.append(stage)
        return stages

    def sample(self, record: Record) -> None:
        stages = {}
        for pipeline in list(self._pipelines.values()):
            nodes = self._nodes(pipeline)
            held = _match(pipeline.stages, nodes) if nodes else {}
            for stage in pipeline.stages:  # A full cache belongs to its dataset, and outlives the iterators.
                key = stage["id"]
                before = pipeline.held.get(key)
                if key in pipeline.caches and pipeline.caches[key]() is not None and before and key not in held:
                    held[key] = before
            pipeline.held = held
            stages.update({key: reading for key, reading in held.items() if any(reading)})
        if stages:
            record["stages"] = stages

    def filters(self) -> dict[int, tuple[int, int]]:
        """Filter stage to the elements that it has taken in and let through."""
        counts = {}
        for pipeline in list(self._pipelines.values()):
            nodes = [node for node in self._nodes(pipeline) or [] if node.kind == "filter"]
            stages = [stage for stage in pipeline.stages if stage["op"] == "filter"]
            counts.update({s["id"]: (n.consumed, n.produced) for s, n in zip(stages, nodes, strict=False)})
        return counts

    @staticmethod
    def _nodes(pipeline: _Pipeline) -> list[pipelines.Node] | None:
        iterator = pipeline.newest() if pipeline.newest else None
        return None if iterator is None else pipelines.running_nodes(iterator)


def _flattened(dataset: Any) -> list[Any]:
    found: dict[int, Any] = {}
    waiting = [dataset]
    while waiting and len(found) < _MOST_STAGES:
        stage = waiting.pop()
        if id(stage) not in found:
            found[id(stage)] = stage
            waiting += reversed(pipelines.inputs(stage))
    return list(found.values())


def _capacity(dataset: Any, op: str) -> int | None:
    if op not in _BUFFERING:
        return None
    supply = pipelines.most_elements(dataset)
    size = None if op == "cache" else pipelines.buffer_size(dataset)
    if size is None:
        return None if op == "prefetch" else supply
    return size if supply is None or supply == pipelines.ENDLESS else min(size, supply)


def _match(stages: list[Record], nodes: list[pipelines.Node]) -> dict[int, list[int]]:
    """Pair nodes with stages by kind and order. Nodes have no names, and the optimiser adds and fuses them."""
    held: dict[int, list[int]] = {}
    ops = [stage["op"] for stage in stages]
    position, injected = 0, _injected_prefetch(ops, nodes)
    for node in nodes:
        ahead = range(position, len(stages))
        if node is injected:  # It holds what the last map or batch has made, unless a buffer stands between.
            index = next((i for i in ahead if ops[i] in (*_MAKING, *_BUFFERING)), None)
            index = index if index is not None and ops[index] in _MAKING else None
        elif node.kind == "other":
            index = next((i for i in ahead if ops[i] in _MAKING), None)
        else:
            index = next((i for i in ahead if pipelines.node_kind(ops[i]) == node.kind), None)
            position = position if index is None else index + 1
        if index is not None and (node.kind != "other" or node.bytes):
            reading = held.setdefault(stages[index]["id"], [0, 0])
            reading[0] += node.bytes + sum(inner.bytes for inner in node.inner)
            reading[1] += node.elements + sum(inner.elements for inner in node.inner)
    return held


def _injected_prefetch(ops: list[str], nodes: list[pipelines.Node]) -> pipelines.Node | None:
    """TensorFlow ends most pipelines with a prefetch of its own, right under the root."""
    if len(nodes) < 2 or nodes[1].kind != "prefetch":
        return None
    one_too_many = sum(node.kind == "prefetch" for node in nodes) > ops.count("prefetch")
    # A new iterator has no nodes above a shuffle yet, so counting is not enough.
    last_buffer = next((op for op in ops if op in _BUFFERING), None)
    return nodes[1] if one_too_many or last_buffer != "prefetch" else None
