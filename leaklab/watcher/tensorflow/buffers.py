"""Reads off a traced graph or a Keras model which buffers one call makes from its inputs, and when it lets them go."""

from __future__ import annotations

from types import FrameType
from typing import Any

from leaklab.model.site import Site
from leaklab.recording.records import Buffer
from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.tensorflow import graphs, objects

_MOST_OPS = 20_000  # A larger graph would take too long to read.
_MOST_BUFFERS = 600  # More would make the record too large.

_INPUTS = ("Placeholder", "IteratorGetNext")
# These share the buffer of their input.
_VIEWS = {"Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims", "StopGradient", "EnsureShape", "PreventGradient"}
READS_ONLY_THE_SHAPE = {"Shape", "ShapeN", "Size", "Rank"}
# These write over an input that nothing else needs.
IN_PLACE = {
    *("Add", "AddV2", "AddN", "BiasAdd", "Sub", "Mul", "RealDiv", "Neg", "Square", "Sqrt", "Rsqrt", "Exp", "Log"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Tanh", "Sigmoid", "Softplus", "Softmax", "LogSoftmax", "Erf"),
    *("ReluGrad", "TanhGrad", "SigmoidGrad", "SquaredDifference", "Maximum", "Minimum", "Abs", "SelectV2"),
}
# The endings of the ops that run a graph of their own.
_HIDES_OPS = ("Call", "While", "If", "Case")

_VIEW_LAYERS = {"Flatten", "Reshape", "Dropout", "Identity"}
_OPS_IN_A_LAYER = 3  # The product, the bias and the activation.
_ELEMENT_BYTES = {"float16": 2, "bfloat16": 2, "float64": 8, "int64": 8, "uint8": 1, "bool": 1}
_USUAL_ELEMENT_BYTES = 4


def running_graph(frame: FrameType | None) -> Any:
    """Return the graph of the innermost tf.function that is being called on this stack."""
    while frame is not None:
        if frame.f_code.co_name == "_call_flat":
            return getattr(frame_locals.look_up(frame, "self"), "graph", None)
        frame = frame.f_back
    return None


def site_of_op(graph: Any, name: str | None) -> Site | None:
    """Return the user's line that made an op. One that the optimizer of graphs added has none."""
    try:
        return graphs.operation_site(graph.get_operation_by_name(name or ""))
    except (KeyError, ValueError):
        return None


def graph_buffers(graph: Any) -> list[Buffer] | None:
    """Return the buffers that one run of a graph makes from its inputs.

    None if the graph hides some.
    """
    operations = graph.get_operations()
    if len(operations) > _MOST_OPS:
        return None
    run = _GraphRun(operations, graph.outputs)
    for number, op in run.readers:
        if not run.add_outputs_of(op, number):
            return None
    return _if_recordable([buffer for buffer in run.buffers if buffer.shape])


class _GraphRun:
    """Plays a graph through in the order of its ops, and notes which buffer each tensor lies in."""

    def __init__(self, operations: list[Any], outputs: list[Any]) -> None:
        self.buffers: list[Buffer] = []
        # The ops that need the values of their inputs, each with its number.
        self.readers = [(number, op) for number, op in enumerate(operations) if op.type not in READS_ONLY_THE_SHAPE]
        self._end = len(operations)
        self._buffer_of: dict[str, Buffer] = {}  # By the name of the tensor.
        self._last_use: dict[str, int] = {}
        for number, op in self.readers:
            for tensor in op.inputs:
                self._last_use[tensor.name] = number
        for tensor in outputs:
            self._last_use[tensor.name] = self._end

    def add_outputs_of(self, op: Any, number: int) -> bool:
        """Give each output of an op a buffer, if it comes from the graph's inputs.

        False if that cannot be done.
        """
        sources = [self._buffer_of[tensor.name] for tensor in op.inputs if tensor.name in self._buffer_of]
        if not sources and op.type not in _INPUTS:
            return True
        if op.type.endswith(_HIDES_OPS):
            return False
        for tensor in op.outputs:
            if tensor.dtype.name in objects.UNSIZED_DTYPES:
                continue
            if tensor.shape.rank is None:
                return False
            freed = self._last_use.get(tensor.name, number)
            if op.type == "Placeholder":  # The caller keeps its arguments.
                freed = self._end
            buffer = self._reused_by(op, number)
            if buffer is None:
                buffer = Buffer(_shape_of(tensor, sources), tensor.dtype.size, made=number, freed=freed)
                self.buffers.append(buffer)
            buffer.freed = max(buffer.freed, freed)
            self._buffer_of[tensor.name] = buffer
        return True

    def _reused_by(self, op: Any, number: int) -> Buffer | None:
        """Return the buffer of an input in which the op leaves its result, if it does."""
        if is_a_view(op):
            return self._buffer_of.get(op.inputs[0].name)
        if op.type not in IN_PLACE:
            return None
        for tensor in op.inputs:
            if tensor.shape.rank is None or not _are_alike(tensor, op.outputs[0]):
                continue
            buffer = self._buffer_of.get(tensor.name)
            if buffer is not None and buffer.freed <= number:
                return buffer
        return None


def _shape_of(tensor: Any, sources: list[Buffer]) -> list[int | None]:
    """Return a tensor's shape.

    The gradient of a broadcast loses all its lengths, so a source's shape stands in.
    """
    shape: list[int | None] = tensor.shape.as_list()
    if len(shape) > 1 and not any(shape) and sources:
        return max((source.shape for source in sources), key=len)
    return shape


def is_a_view(op: Any) -> bool:
    if op.type in _VIEWS:
        return True
    # A Dense layer on a sequence transposes its input to the order that it already has.
    return op.type == "Transpose" and "Tensordot" in op.name and _are_alike(op.inputs[0], op.outputs[0])


def _are_alike(one: Any, other: Any) -> bool:
    return bool(one.dtype == other.dtype and one.shape.as_list() == other.shape.as_list())


def model_buffers(frame: FrameType | None) -> list[Buffer] | None:
    """As `graph_buffers`, for the eager call of a functional or sequential Keras 3 model on this stack.

    Such a call keeps every layer's output until it ends.
    """
    model = _outermost_running_model(frame)
    if model is None:
        return None
    nodes = []
    for depth in sorted(model._nodes_by_depth, reverse=True):
        nodes += model._nodes_by_depth[depth]
    buffers = []
    for position, node in enumerate(nodes):
        layer = node.operation
        if getattr(layer, "_layers", None):  # What its inner layers make is not known.
            return None
        if type(layer).__name__ not in _VIEW_LAYERS:
            buffers += _layer_buffers(node, _OPS_IN_A_LAYER * position, _OPS_IN_A_LAYER * len(nodes))
    return _if_recordable(buffers)


def _outermost_running_model(frame: FrameType | None) -> Any:
    model = None
    while frame is not None:
        if frame.f_code.co_name == "_run_through_graph":
            model = frame_locals.look_up(frame, "self")
        frame = frame.f_back
    return model


def _layer_buffers(node: Any, first_op: int, end_of_call: int) -> list[Buffer]:
    """Return the buffers of one layer.

    Eagerly, each of its ops makes a tensor and drops the one before.
    """
    last_op = first_op + _ops_after_the_product(node.operation)
    buffers = []
    for output in node.outputs:
        shape = list(output.shape)
        element = _ELEMENT_BYTES.get(output.dtype, _USUAL_ELEMENT_BYTES)
        for number in range(first_op, last_op):
            buffers.append(Buffer(shape, element, made=number, freed=number + 1))
        buffers.append(Buffer(shape, element, made=last_op, freed=end_of_call))
    return buffers


def _ops_after_the_product(layer: Any) -> int:
    if not getattr(layer, "use_bias", False):
        return 0
    activation = getattr(getattr(layer, "activation", None), "__name__", "linear")
    if activation == "linear":
        return 1
    return 2


def _if_recordable(buffers: list[Buffer]) -> list[Buffer] | None:
    if 0 < len(buffers) <= _MOST_BUFFERS:
        return buffers
    return None
