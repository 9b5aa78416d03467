"""Reads off a traced graph or a Keras model which buffers one call makes from its inputs, and when it lets them go."""

from __future__ import annotations

from types import FrameType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.cpython.user_code import USER_FILES, Site

_MOST_OPS, _MOST_BUFFERS = 20_000, 600
_VIEWS = {"Identity", "IdentityN", "Reshape", "Squeeze", "ExpandDims", "StopGradient", "EnsureShape", "PreventGradient"}
_READS_ONLY_THE_SHAPE = {"Shape", "ShapeN", "Size", "Rank"}
# These write over an input that nothing else needs.
_IN_PLACE = {
    *("Add", "AddV2", "AddN", "BiasAdd", "Sub", "Mul", "RealDiv", "Neg", "Square", "Sqrt", "Rsqrt", "Exp", "Log"),
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Tanh", "Sigmoid", "Softplus", "Softmax", "LogSoftmax", "Erf"),
    *("ReluGrad", "TanhGrad", "SigmoidGrad", "SquaredDifference", "Maximum", "Minimum", "Abs", "SelectV2"),
}
_VIEW_LAYERS = {"Flatten", "Reshape", "Dropout", "Identity"}
_ELEMENT_BYTES = {"float16": 2, "bfloat16": 2, "float64": 8, "int64": 8, "uint8": 1, "bool": 1}
_HIDES_OPS = ("Call", "While", "If", "Case")


def running_graph(frame: FrameType | None) -> Any:
    """The graph of the innermost tf.function that is being called on this stack."""
    while frame is not None:
        if frame.f_code.co_name == "_call_flat":
            return getattr(frame_locals.look_up(frame, "self"), "graph", None)
        frame = frame.f_back
    return None


def site_of_op(graph: Any, name: str | None) -> Site | None:
    """The user's line that made an op. One that the optimizer of graphs added has none."""
    try:
        stack = graph.get_operation_by_name(name or "").traceback or ()
    except (KeyError, ValueError):
        return None
    return next(((frame.filename, frame.lineno) for frame in reversed(stack) if USER_FILES[frame.filename]), None)


def of_graph(graph: Any) -> list[Record] | None:
    """Each has `shape`, `element` (bytes), and `made` and `freed` (op numbers). None if the graph hides some."""
    operations = graph.get_operations()
    if len(operations) > _MOST_OPS:
        return None
    end = len(operations)
    readers = [(at, op) for at, op in enumerate(operations) if op.type not in _READS_ONLY_THE_SHAPE]
    last_use = {tensor.name: at for at, op in readers for tensor in op.inputs}
    last_use.update({tensor.name: end for tensor in graph.outputs})
    buffers: list[Record] = []
    home: dict[str, Record] = {}
    for at, op in readers:
        sources = [home[tensor.name] for tensor in op.inputs if tensor.name in home]
        is_input = op.type in ("Placeholder", "IteratorGetNext")
        if not (sources or is_input):
            continue
        if op.type.endswith(_HIDES_OPS):
            return None
        for tensor in op.outputs:
            if tensor.dtype.name in ("resource", "variant", "string"):
                continue
            if tensor.shape.rank is None:
                return None
            # The caller keeps its arguments.
            freed = end if op.type == "Placeholder" else last_use.get(tensor.name, at)
            made = {"shape": tensor.shape.as_list(), "element": tensor.dtype.size, "made": at, "freed": freed}
            if len(made["shape"]) > 1 and not any(made["shape"]) and sources:  # Lost in a broadcast's gradient.
                made["shape"] = max((each["shape"] for each in sources), key=len)
            buffer = _reused(op, home, made)
            if buffer is None:
                buffers.append(buffer := made)
            buffer["freed"] = max(buffer["freed"], freed)
            home[tensor.name] = buffer
    buffers = [buffer for buffer in buffers if buffer["shape"]]
    return buffers if 0 < len(buffers) <= _MOST_BUFFERS else None


def of_running_model(frame: FrameType | None) -> list[Record] | None:
    """As `of_graph`, for an eager call of a functional or sequential Keras 3 model: it keeps every layer's output."""
    model = None
    while frame is not None:
        if frame.f_code.co_name == "_run_through_graph":
            model = frame_locals.look_up(frame, "self")
        frame = frame.f_back
    if model is None:
        return None
    nodes = [node for depth in sorted(model._nodes_by_depth, reverse=True) for node in model._nodes_by_depth[depth]]
    buffers: list[Record] = []
    for at, node in enumerate(nodes):
        layer = node.operation
        if getattr(layer, "_layers", None):
            return None
        if type(layer).__name__ in _VIEW_LAYERS:
            continue
        # Eagerly, the product, the bias and the activation each make a tensor, and drop the one before.
        activated = getattr(getattr(layer, "activation", None), "__name__", "linear") != "linear"
        passing = bool(getattr(layer, "use_bias", False)) * (1 + activated)
        for output in node.outputs:
            sized = {"shape": list(output.shape), "element": _ELEMENT_BYTES.get(output.dtype, 4)}
            buffers += [{**sized, "made": 3 * at + turn, "freed": 3 * at + turn + 1} for turn in range(passing)]
            buffers.append({**sized, "made": 3 * at + passing, "freed": 3 * len(nodes)})
    return buffers if 0 < len(buffers) <= _MOST_BUFFERS else None


def _reused(op: Any, home: dict[str, Record], made: Record) -> Record | None:
    # A Dense layer on a sequence transposes its input to the order that it already has.
    if op.type in _VIEWS or (op.type == "Transpose" and "Tensordot" in op.name and _alike(op.inputs[0], op.outputs[0])):
        return home.get(op.inputs[0].name)
    if op.type not in _IN_PLACE:
        return None
    alike = (home.get(each.name) for each in op.inputs if each.shape.rank is not None and _alike(each, op.outputs[0]))
    return next((each for each in alike if each and each["freed"] <= made["made"]), None)


def _alike(one: Any, other: Any) -> bool:
    return bool(one.dtype == other.dtype and one.shape.as_list() == other.shape.as_list())
