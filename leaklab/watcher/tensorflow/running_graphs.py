"""Finds the graph that a stack is running, in a tf.function or a session, with the shapes of what it was given."""

from __future__ import annotations

from typing import Any

from leaklab.watcher.cpython import frame_locals, frames
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.tensorflow import objects, pipelines
from leaklab.watcher.tensorflow.graph_needs import GraphRun

_MOST_OPS = 30_000  # A larger graph would take too long to read.
_EXECUTING = ("quick_execute", "_call_tf_sessionrun")
_RUNNING = ("_call_flat", "_do_run")
_TRACING = "func_graph_from_py_func"
_NOT_COMPUTING = ("gen_dataset_ops.py", "constant_op.py", "gen_io_ops.py")  # These read or convert data.


def is_in_a_graph(top: Frame | None) -> bool:
    """Whether a thread whose innermost frame this is waits for a graph to run, and is not building one."""
    if top is None or top.f_code.co_name not in _EXECUTING:
        return False
    return any(frame.f_code.co_name in _RUNNING for frame in frames.outward(top))


def is_in_an_eager_op(top: Frame | None) -> bool:
    """Whether a thread is computing in an op of TensorFlow's that is no part of a graph."""
    if top is None or not _is_tensorflows(top) or top.f_code.co_filename.endswith(_NOT_COMPUTING):
        return False
    if not (top.f_code.co_name in _EXECUTING or "gen_" in top.f_code.co_filename):
        return False
    return not any(frame.f_code.co_name in (*_RUNNING, _TRACING) for frame in frames.outward(top))


def is_tracing(top: Frame | None) -> bool:
    return any(frame.f_code.co_name == _TRACING for frame in frames.outward(top))


def on_the_stack(top: Frame | None, usual_batch: int | None) -> GraphRun | None:
    """Return the innermost run. `usual_batch` stands in for that of an iterator which cannot be found."""
    for frame in frames.outward(top):
        if frame.f_code.co_name == "_call_flat" and _is_tensorflows(frame):
            return _of_a_function(frame, _batch_of_keras(frame) or usual_batch)
        if frame.f_code.co_name == "_do_run" and _is_tensorflows(frame):
            return _of_a_session(frame, usual_batch)
    return None


def _is_tensorflows(frame: Frame) -> bool:
    return "tensorflow" in frame.f_code.co_filename


def _of_a_function(frame: Frame, batch: int | None) -> GraphRun | None:
    variables = frame_locals.locals_of(frame, ("self", "tensor_inputs", "args"))
    graph = getattr(variables.get("self"), "graph", None)
    if graph is None:
        return None
    given = variables.get("tensor_inputs") or variables.get("args") or ()
    eager = (objects.tensor_type(),)
    fed = {tensor.name: list(value.shape) for tensor, value in zip(graph.inputs, given) if type(value) in eager}
    return GraphRun(graph, graph.get_operations(), graph.outputs, fed, batch)


def _batch_of_keras(top: Frame) -> int | None:
    """Return the batch size of the innermost `fit`, `evaluate` or `predict`, whose step may be given an iterator."""
    for frame in frames.outward(top):
        if frame.f_code.co_name not in ("fit", "evaluate", "predict") or "keras" not in frame.f_code.co_filename:
            continue
        for name in ("data_handler._adapter._batch_size", "epoch_iterator.data_adapter._batch_size"):
            size = frame_locals.look_up(frame, name)
            if type(size) is int:
                return size
        dataset = frame_locals.look_up(frame, "iterator._dataset")
        return dataset and pipelines.last_batch_size(dataset)
    return None


def _of_a_session(frame: Frame, batch: int | None) -> GraphRun | None:
    variables = frame_locals.locals_of(frame, ("target_list", "fetch_list", "feed_dict"))
    results = list(variables.get("fetch_list", ()))
    wanted = [*variables.get("target_list", ()), *(tensor.op for tensor in results)]
    fed = {_tensor_of(key).name: list(value.shape) for key, value in variables.get("feed_dict", {}).items()}
    needed = set(wanted)
    while wanted and len(needed) < _MOST_OPS:
        op = wanted.pop()
        if any(tensor.name in fed for tensor in op.outputs):
            continue
        earlier = {tensor.op for tensor in op.inputs}.union(op.control_inputs) - needed
        needed.update(earlier)
        wanted += earlier
    if wanted or not needed:
        return None
    operations = sorted(needed, key=lambda op: op._id)
    return GraphRun(operations[0].graph, operations, results, fed, batch)


def _tensor_of(key: Any) -> Any:
    if hasattr(key, "deref"):
        return key.deref()
    return key
