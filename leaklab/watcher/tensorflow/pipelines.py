"""The stages of a tf.data pipeline, and the bytes that TensorFlow's autotuning model reports for them."""

from __future__ import annotations

import math
import os
import re
import sys
from dataclasses import dataclass, field
from typing import Any

from leaklab.watcher.tensorflow import objects

ENDLESS = -1

_SAME_COUNT = {"map", "shuffle", "cache", "prefetch", "options", "filter", "take_while", "scan", "ignore_errors"}
_SAME_COUNT |= {"model", "optimize", "restructured", "snapshot", "unique", "max_intra_op_parallelism"}
_RENAMED = {"tensor_slice": "from_tensor_slices", "tensor": "from_tensors", "generator": "from_generator"}
_NODE_KINDS = {
    "MemoryCacheImpl": "cache",
    "FileCacheImpl": "cache",
    "Shuffle": "shuffle",
    "Prefetch": "prefetch",
    "DirectedInterleave": "other",  # Its inputs are the user's own stages, as a zip's are.
    "Interleave": "interleave",
    "FlatMap": "interleave",
    "Filter": "filter",
}


@dataclass
class Node:
    """One running stage. The pipelines that an interleave opens are added to it."""

    kind: str
    bytes: int
    elements: int
    produced: int
    consumed: int
    inner: list[Node] = field(default_factory=list)


def unwrap(dataset: Any) -> Any:
    while type(dataset).__name__ == "DatasetV1Adapter":
        dataset = dataset._dataset
    return dataset


def inputs(dataset: Any) -> list[Any]:
    return [unwrap(upstream) for upstream in dataset._inputs()]


def dataset_of(iterator: Any) -> Any:
    return vars(iterator).get("_dataset")


def operation(dataset: Any) -> str:
    """The method that makes such a stage: `map` for `_ParallelMapDataset`."""
    name = re.sub(r"^_|Dataset(V\d)?$|Parallel", "", type(dataset).__name__).replace("TFRecord", "Tfrecord")
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    return _RENAMED.get(name, name)


def node_kind(op: str) -> str:
    return {"flat_map": "interleave", "shuffle_and_repeat": "shuffle", "from_generator": "interleave"}.get(op, op)


def _setting(dataset: Any, name: str) -> Any:
    value = vars(dataset).get(name)
    if objects.kind_of(type(value)) in ("tensor", "opaque"):
        value = sys.modules["tensorflow.python.framework.tensor_util"].constant_value(value)
    return value.item() if hasattr(value, "item") and getattr(value, "size", 0) == 1 else value


def number(dataset: Any, name: str) -> int | None:
    value = _setting(dataset, name)
    return value if isinstance(value, int) else None


def on_disk(dataset: Any) -> bool:
    return _setting(dataset, "_filename") not in (b"", "")


def is_unwritten(dataset: Any) -> bool:
    """Of a cache on a local disk, which gets its index when the first pass ends."""
    name = _setting(dataset, "_filename")
    path = os.fsdecode(name) if isinstance(name, (bytes, str)) else ""
    return bool(path) and "://" not in path and not os.path.exists(f"{path}.index")


def batch_size(dataset: Any) -> int:
    return number(dataset, "_batch_size") or 1


def buffer_size(dataset: Any) -> int | None:
    size = number(dataset, "_buffer_size")
    return size if size is not None and size > 0 else None


def element_bytes(dataset: Any) -> int | None:
    specs = sys.modules["tensorflow.python.util.nest"].flatten(dataset.element_spec)
    dense = [spec for spec in specs if type(spec).__name__ == "TensorSpec" and spec.dtype.name != "string"]
    sizes = [objects.spec_bytes(spec.shape, spec.dtype) for spec in dense]
    if None in sizes or not dense:
        return None
    return sum(size or 0 for size in sizes)


def most_elements(dataset: Any) -> int | None:
    """An upper bound, ENDLESS, or None if unknown. It runs no op, so it works in graph mode too."""
    op = operation(dataset)
    counts = [most_elements(upstream) for upstream in inputs(dataset)]
    count = counts[0] if counts else None
    if op == "range":
        start, stop, step = (number(dataset, name) for name in ("_start", "_stop", "_step"))
        if start is None or stop is None or not step:
            return None
        return ENDLESS if stop >= 2**62 else len(range(start, stop, step))
    if op == "from_tensor_slices":
        shape = dataset._tensors[0].shape
        return shape.as_list()[0] if shape.rank else None
    if op == "from_tensors":
        return 1
    if op == "random":
        return ENDLESS
    if op == "assert_cardinality":
        return number(dataset, "_expected_cardinality")
    if op == "take" and (taken := number(dataset, "_count")) is not None and taken >= 0:
        return taken if count in (None, ENDLESS) else min(taken, count or 0)
    if op == "repeat":
        times = number(dataset, "_count")
        return ENDLESS if ENDLESS in (times, count) else None if times is None or count is None else times * count
    if op == "zip":
        finite = [n for n in counts if n is not None and n != ENDLESS]
        return min(finite) if finite else None if None in counts else ENDLESS
    if ENDLESS in counts:
        return None if op == "take_while" else ENDLESS
    if count is None or None in counts:
        return None
    if op in ("batch", "padded_batch"):
        return math.ceil(count / batch_size(dataset))
    if op == "shard":
        return math.ceil(count / (number(dataset, "_num_shards") or 1))
    if op == "skip":
        return max(count - (number(dataset, "_count") or 0), 0)
    if op == "concatenate":
        return sum(n or 0 for n in counts)
    return count if op in _SAME_COUNT or op == "take" else None


def is_generator(dataset: Any) -> bool:
    """`from_generator` is a flat_map whose function makes the generator's dataset."""
    function = getattr(vars(dataset).get("_map_func"), "_func", None)
    return "from_generator" in getattr(function, "__qualname__", "")


def current_graph() -> Any:
    """The graph of the function that is being traced, if any."""
    graph = sys.modules["tensorflow.python.framework.ops"].get_default_graph() if objects.building_graph() else None
    return graph if getattr(graph, "building_function", False) else None


def graph_of_opener(dataset: Any) -> Any:
    """For an interleave or flat_map, the graph of the function that makes its inner datasets."""
    return getattr(getattr(vars(dataset).get("_map_func"), "function", None), "graph", None)


def has_model(dataset: Any) -> bool:
    options = vars(dataset).get("_options_attr")
    return can_read_models() and (options is None or options.autotune.enabled is not False)


def can_read_models() -> bool:
    return "tensorflow.python.data.experimental.ops.iterator_model_ops" in sys.modules


def running_nodes(iterator: Any) -> list[Node] | None:
    """From consumer to source. None where this iterator has no model (yet)."""
    try:
        model = sys.modules["tensorflow.python.data.experimental.ops.iterator_model_ops"].get_model_proto(iterator)
    except (sys.modules["tensorflow.python.framework.errors_impl"].OpError, ValueError):
        return None
    return _nodes(model.nodes, model.output)


def _nodes(table: Any, key: int) -> list[Node]:
    if key not in table:
        return []
    found = table[key]
    kind = next((kind for name, kind in _NODE_KINDS.items() if name in found.name), "other")
    upstream = [above for above in sorted(found.inputs) if above in table]
    consumed = table[upstream[0]].num_elements if upstream else 0
    node = Node(kind, max(found.buffered_bytes, 0), max(found.buffered_elements, 0), found.num_elements, consumed)
    if kind == "interleave":
        node.inner = [inner for above in upstream[1:] for inner in _nodes(table, above)]
        upstream = upstream[:1]
    return [node, *(further for above in upstream for further in _nodes(table, above))]
