"""Recognises and sizes TensorFlow's Python objects, without reading a tensor's values."""

from __future__ import annotations

import math
import sys
from typing import Any

# Measured: what a kept scalar costs in malloc, beside its Python object.
TENSOR_OVERHEAD = 650

_KINDS = {
    "EagerTensor": "tensor",
    "OwnedIterator": "iterator",
    "BaseResourceVariable": "variable",
    "Function": "function",
    "ConcreteFunction": "function",
    "DatasetV2": "dataset",
    "GradientTape": "tape",
    "BaseSession": "session",
    "Graph": "graph",
    "Operation": "opaque",
    "Tensor": "opaque",
    "Context": "opaque",
    "StrategyBase": "opaque",
    "TypeSpec": "opaque",
    "DType": "opaque",
}


def kind_of(cls: type) -> str | None:
    for base in cls.__mro__:
        package = str(vars(base).get("__module__", "")).partition(".")[0]
        if base.__name__ == "EagerTensor" or (package == "tensorflow" and base.__name__ in _KINDS):
            return _KINDS[base.__name__]
        if package in ("keras", "tf_keras") and base.__name__ == "Model":
            return "model"
    return None


def tensor_type() -> type | None:
    return getattr(sys.modules.get("tensorflow.python.framework.ops"), "EagerTensor", None)


def iterator_type() -> type | None:
    return getattr(sys.modules.get("tensorflow.python.data.ops.iterator_ops"), "OwnedIterator", None)


def tensor_bytes(tensor: Any) -> int:
    """Strings, resources and variants count as nothing: their size is not in their shape."""
    dtype = tensor.dtype
    return 0 if dtype.name in ("string", "resource", "variant") else int(tensor._num_elements() * dtype.size)


def tensor_device(tensor: Any) -> str:
    return str(tensor.backing_device).rpartition("device:")[2]


def variable_bytes(variable: Any) -> int:
    return spec_bytes(variable.shape, variable.dtype) or 0


def spec_bytes(shape: Any, dtype: Any) -> int | None:
    if not shape.is_fully_defined() or dtype.name in ("string", "resource", "variant"):
        return None
    return int(math.prod(shape.as_list()) * dtype.size)


def tape_is_recording(tape: Any) -> bool:
    """`gradient()` releases what a tape holds, unless it is persistent."""
    return tape._tape is not None


def tape_is_persistent(tape: Any) -> bool:
    return bool(tape._persistent)


def replicas(value: Any) -> tuple[Any, ...] | None:
    """The parts of a per-replica value."""
    return value._values if type(value).__name__ == "PerReplica" else None


def context() -> Any:
    """The eager context once it is initialised. Asking it anything earlier would freeze the device settings."""
    module = sys.modules.get("tensorflow.python.eager.context")
    found = module.context_safe() if module is not None and hasattr(module, "context_safe") else None
    return found if found is not None and found._initialized else None


def building_graph() -> bool:
    found = context()
    return found is None or not found.executing_eagerly()


def calls_back_into_python() -> bool:
    """Whether TensorFlow's own threads may run Python: `py_function`, `numpy_function` or `from_generator`."""
    module = sys.modules.get("tensorflow.python.ops.script_ops")
    return module is not None and module._py_funcs.size() > 0
