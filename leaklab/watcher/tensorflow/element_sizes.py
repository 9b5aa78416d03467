"""The size of a dataset's elements, as far as their shapes tell it."""

from __future__ import annotations

import sys
from typing import Any

from leaklab.watcher.tensorflow import objects

# TensorFlow packs each of these into a handle, and counts only that.
_PACKED_SPECS = ("RaggedTensorSpec", "SparseTensorSpec")
_PACKING_OPS = ("RaggedTensorToVariant", "SerializeSparse")


def dense_bytes(dataset: Any) -> int | None:
    """Return the bytes of the dense tensors in one element.

    None if it has none, or if a shape is not fixed.
    """
    dense = [spec for spec in _specs(dataset) if type(spec).__name__ == "TensorSpec" and spec.dtype.name != "string"]
    if not dense:
        return None
    return _bytes_of_all(dense)


def has_packed_parts(dataset: Any) -> bool:
    """Whether its elements have ragged or sparse tensors."""
    return any(type(spec).__name__ in _PACKED_SPECS for spec in _specs(dataset))


def is_one_string(dataset: Any) -> bool:
    spec = dataset.element_spec
    return type(spec).__name__ == "TensorSpec" and spec.dtype.name == "string"


def packed_by(graph: Any) -> int | None:
    """Return the bytes of the ragged and sparse tensors that a map's function returns, if its graph fixes them.

    Their specs never do, even where the tensors that they are made of have one shape.
    """
    parts = []
    for output in graph.outputs:
        if output.dtype.name != "variant":
            continue
        op = output.op
        while op.type == "Identity":
            op = op.inputs[0].op
        if op.type not in _PACKING_OPS:
            return None
        parts += op.inputs
    return _bytes_of_all(parts)


def _specs(dataset: Any) -> list[Any]:
    return list(sys.modules["tensorflow.python.util.nest"].flatten(dataset.element_spec))


def _bytes_of_all(tensors: list[Any]) -> int | None:
    total = 0
    for tensor in tensors:
        size = objects.spec_bytes(tensor.shape, tensor.dtype)
        if size is None:
            return None
        total += size
    return total
