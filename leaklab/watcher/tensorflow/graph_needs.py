"""Adds up the tensors that are alive at once in one run of a graph, from their shapes and without running it."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, Collection, NamedTuple, Sequence

from leaklab.recording.records import GraphNeed, Maker
from leaklab.watcher.tensorflow import buffers, graphs, objects, open_lengths
from leaklab.watcher.tensorflow.open_lengths import Sized

# These bound the time that the reading takes.
_MOST_OPS = 30_000
_DEEPEST_CALL = 12
_OPS_BETWEEN_PAUSES = 100

_MOST_MAKERS = 3
_INPUTS = ("Placeholder", "IteratorGetNext", "MultiDeviceIteratorGetNext", "OptionalGetValue", "QueueDequeue")
_NO_TENSOR_OF_THE_RUN = ("Const", "ReadVariableOp", "Variable", "Assign", "Apply")
# The endings of the ops that run another graph: the attribute that names it, and the inputs that it is not given.
_CALLS = {"PartitionedCall": ("f", 0), "While": ("body", 0), "If": ("then_branch", 1)}
_GRADIENT_SCOPES = ("gradient_tape", "gradients")
_PART_OF_AN_OP = re.compile(r"[A-Z].*|.*_grad|(?:convolution|einsum|moments|batchnorm|while)(?:_\d+)?")


class GraphRun(NamedTuple):
    """One run of a graph."""

    graph: Any
    operations: Sequence[Any]  # Those that run, each after its inputs.
    results: Sequence[Any]
    fed: dict[str, list[int]]  # The shapes of what it was given, by the names of the tensors.
    batch: int | None  # That of the iterators that it reads.


@dataclass(eq=False)
class _Buffer:
    part: str  # inputs, activations or gradients.
    op: Any
    shape: list[int]
    bytes: int
    made: int  # The number of an op, as is the next.
    freed: int
    may_replace: list[_Buffer] = field(default_factory=list)


class _Tensor(NamedTuple):
    sized: Sized
    buffer: _Buffer | None = None


class _TooLarge(Exception):
    pass


def need_of(run: GraphRun, variable_shapes: Collection[tuple[int, ...]], pause: Callable[[], None]) -> GraphNeed | None:
    """Return what a run needs at its highest, or None for a graph too large to read. `pause` is called often."""
    player = _Player(run.batch, variable_shapes, pause)
    try:
        known = player.play(run.graph, run.operations, {}, run.fed, depth=0)
    except _TooLarge:
        return None
    player.use([known.get(tensor.name) for tensor in run.results])
    for buffer in player.buffers:
        if buffer.part == "inputs":  # The caller keeps them.
            buffer.freed = player.number
    alive = _alive_at_the_peak(player.buffers)
    parts: Counter[str] = Counter()
    for buffer in alive:
        parts[buffer.part] += buffer.bytes
    inputs = [buffer for buffer in alive if buffer.part == "inputs" and buffer.shape]
    batch = None
    if inputs:
        batch = max(inputs, key=lambda buffer: buffer.bytes).shape[0]
    largest = _largest_makers([buffer for buffer in alive if buffer.part != "inputs"])
    return GraphNeed(parts["inputs"], parts["activations"], parts["gradients"], batch, player.is_partial, largest)


class _Player:
    """Goes through a graph's ops and those of the functions that it calls, and notes each buffer's life."""

    def __init__(
        self, batch: int | None, variable_shapes: Collection[tuple[int, ...]], pause: Callable[[], None]
    ) -> None:
        self.buffers: list[_Buffer] = []
        self.number = 0
        self.is_partial = False
        self._batch = batch
        self._variable_shapes = variable_shapes
        self._pause = pause

    def play(
        self, graph: Any, operations: Sequence[Any], known: dict[str, _Tensor], fed: dict[str, list[int]], depth: int
    ) -> dict[str, _Tensor]:
        """Return what is known of each tensor, by name. `known` has the arguments that a calling graph passes."""
        for op in operations:
            self.number += 1
            if self.number > _MOST_OPS:
                raise _TooLarge
            if self.number % _OPS_BETWEEN_PAUSES == 0:
                self._pause()
            if op.type == "Placeholder" and depth:
                continue
            inputs = [known.get(tensor.name) for tensor in op.inputs]
            if op.type not in buffers.READS_ONLY_THE_SHAPE:
                self.use(inputs)
            outputs = self._call(graph, op, inputs, depth)
            if outputs is None:
                outputs = [self._output(op, tensor, inputs, fed) for tensor in op.outputs]
            known.update((tensor.name, found) for tensor, found in zip(op.outputs, outputs) if found)
        return known

    def use(self, tensors: list[_Tensor | None]) -> None:
        for tensor in tensors:
            if tensor and tensor.buffer:
                tensor.buffer.freed = self.number

    def _call(self, graph: Any, op: Any, inputs: list[_Tensor | None], depth: int) -> list[_Tensor | None] | None:
        """Play the graph that an op runs, and return its results. None if it runs none that can be read."""
        if op.type in ("Enter", "Case", "StatelessCase") or op.type.endswith("While"):
            self.is_partial = True
        ending = next(filter(op.type.endswith, _CALLS), None)
        if ending is None:
            return None
        attribute, left_out = _CALLS[ending]
        inner = _graph_called(graph, op.get_attr(attribute).name)
        if inner is None or depth >= _DEEPEST_CALL:
            self.is_partial = True
            return None
        arguments = {tensor.name: given for tensor, given in zip(inner.inputs, inputs[left_out:]) if given}
        known = self.play(inner, inner.get_operations(), arguments, {}, depth + 1)
        return [known.get(tensor.name) for tensor in inner.outputs]

    def _output(self, op: Any, tensor: Any, inputs: list[_Tensor | None], fed: dict[str, list[int]]) -> _Tensor | None:
        if tensor.dtype.name in objects.UNSIZED_DTYPES or op.type.startswith(_NO_TENSOR_OF_THE_RUN):
            return None
        if tensor.name in fed or op.type.startswith(_INPUTS):
            return self._input(op, tensor, fed)
        given = [each for each in inputs if each]
        sized = open_lengths.of_output(op, tensor, [each and each.sized for each in inputs])
        if sized is None:
            return None
        if sized.is_a_shape:
            return _Tensor(sized)
        size = sized.elements * tensor.dtype.size
        first = next(iter(inputs), None)
        if buffers.is_a_view(op) and not (first and first.buffer and first.buffer.bytes > size):
            return _Tensor(sized, first and first.buffer)
        sources = [each.buffer for each in given if each.buffer]
        part = self._part(op, sized.shape, sources)
        if part is None or sized.is_a_guess:
            return _Tensor(sized)
        buffer = self._add(part, op, sized.shape, size)
        if op.type in buffers.IN_PLACE:
            buffer.may_replace = [source for source in sources if source.bytes == size]
        return _Tensor(sized, buffer)

    def _input(self, op: Any, tensor: Any, fed: dict[str, list[int]]) -> _Tensor | None:
        if op.type.startswith("Placeholder") and tensor.name not in fed:
            return None
        sized = open_lengths.of_input(tensor, fed.get(tensor.name), self._batch)
        if sized is None:
            self.is_partial = True
            return None
        return _Tensor(sized, self._add("inputs", op, sized.shape, sized.elements * tensor.dtype.size))

    def _part(self, op: Any, shape: list[int], sources: list[_Buffer]) -> str | None:
        """Return what a new tensor counts as. None for what is computed from the variables alone."""
        if tuple(shape) not in self._variable_shapes:
            return "activations"
        if any(scope in op.name for scope in _GRADIENT_SCOPES) or any(each.part == "gradients" for each in sources):
            return "gradients"
        if sources:
            return "activations"
        return None

    def _add(self, part: str, op: Any, shape: list[int], size: int) -> _Buffer:
        self.buffers.append(_Buffer(part, op, shape, size, made=self.number, freed=self.number))
        return self.buffers[-1]


def _graph_called(graph: Any, name: str) -> Any:
    """Return the graph of a function, if TensorFlow has it at hand. Asking for it otherwise would build it."""
    function: Any = getattr(graph, "_functions", {}).get(name)
    if hasattr(function, "_cached_graph"):
        return function._cached_graph
    return getattr(function, "__dict__", {}).get("graph")


def _alive_at_the_peak(made: list[_Buffer]) -> list[_Buffer]:
    for buffer in made:
        spent = next((each for each in buffer.may_replace if each.freed == buffer.made), None)
        if spent is not None:
            spent.freed -= 1
    changes: Counter[int] = Counter()
    for buffer in made:
        changes[buffer.made] += buffer.bytes
        changes[buffer.freed + 1] -= buffer.bytes
    in_use = 0
    highest = (0, 0)
    for number in sorted(changes):
        in_use += changes[number]
        highest = max(highest, (in_use, number))
    return [buffer for buffer in made if buffer.made <= highest[1] <= buffer.freed]


def _largest_makers(alive: list[_Buffer]) -> list[Maker]:
    by_layer: dict[str, list[_Buffer]] = {}
    for buffer in alive:
        by_layer.setdefault(_layer_of(buffer.op.name), []).append(buffer)
    totals = Counter({layer: sum(buffer.bytes for buffer in made) for layer, made in by_layer.items()})
    makers = []
    for layer, total in totals.most_common(_MOST_MAKERS):
        largest = max(by_layer[layer], key=lambda buffer: buffer.bytes)
        first = by_layer[layer][0]  # Its line is the layer's, where a later one's is that of the gradient.
        makers.append(Maker(total, layer, graphs.operation_site(first.op), largest.shape))
    return makers


def _layer_of(op_name: str) -> str:
    """Return the scope of an op, alike for its gradient. By custom, ops have capitals and layers do not."""
    scopes = [scope for scope in op_name.split("/") if not scope.startswith(_GRADIENT_SCOPES)]
    layers = scopes[:-1]
    while layers and _PART_OF_AN_OP.fullmatch(layers[-1]):
        layers.pop()
    return "/".join(layers[-2:] or scopes[-1:])
