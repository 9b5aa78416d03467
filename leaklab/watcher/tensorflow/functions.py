"""What a trace was made for: the function, and its signature as flat, plain data."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

_MOST_LEAVES = 64
_MOST_WRAPPERS = 10_000  # Up to TensorFlow 2.13, every trace wraps the function once more.


@dataclass(frozen=True)
class Leaf:
    """One tensor, Python value or object in a signature."""

    kind: str  # tensor, value, object or structure
    text: str
    shape: tuple[int | None, ...] | None = None
    dtype: str | None = None
    identity: int | None = None


@dataclass
class TraceRequest:
    name: str
    code: CodeType | None
    cache: Any
    jit: bool


def request(arguments: tuple[Any, ...]) -> TraceRequest:
    """From the arguments of `_create_concrete_function`, which is a method up to TensorFlow 2.13."""
    if hasattr(arguments[0], "_function_cache"):
        owner = arguments[0]
        name, function, cache = owner._name, owner._python_function, owner._function_cache
        attributes = owner._function_attributes
    else:
        options = arguments[3]
        name, function, cache = options.name, options.python_function, options.function_cache
        attributes = options.attributes
    return TraceRequest(str(name), code_of(function), cache, bool((attributes or {}).get("_XlaMustCompile")))


def code_of(function: Any) -> CodeType | None:
    for _ in range(_MOST_WRAPPERS):
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif inspect.isfunction(function) and "__wrapped__" in vars(function):
            function = vars(function)["__wrapped__"]
        else:
            break
    return function.__code__ if inspect.isfunction(function) else None


def cached_count(cache: Any) -> int:
    return 0 if cache is None else len(cache._primary)


def earlier_signatures(cache: Any, most: int = 4) -> list[dict[str, Leaf]]:
    keys = reversed(cache._primary) if cache is not None else iter(())
    return [signature(key[1]) for key, _ in zip(keys, range(most), strict=False)]


def traced_signature(arguments: tuple[Any, ...]) -> dict[str, Leaf]:
    if not hasattr(arguments[0], "_function_cache"):
        return signature(arguments[0])
    # Up to 2.13 the hook is not told the type, but the cache has it once the call has returned.
    return next(iter(earlier_signatures(arguments[0]._function_cache, 1)), {})


def signature(function_type: Any) -> dict[str, Leaf]:
    leaves = (leaf for name, p in function_type.parameters.items() for leaf in _leaves(name, p.type_constraint))
    return dict(leaf for leaf, _ in zip(leaves, range(_MOST_LEAVES), strict=False))


def _leaves(name: str, constraint: Any) -> Iterator[tuple[str, Leaf]]:
    kind = type(constraint).__name__
    parts: dict[str, Any]
    if kind == "Literal":
        value = constraint.value
        value = float(f"{value:.6g}") if type(value) is float else value
        shown = repr(value) if type(value) in (int, float, bool, type(None)) else "…"  # Text may be private data.
        yield name, Leaf("value", shown[:24], dtype=type(value).__name__, identity=hash(constraint))
        return
    if kind in ("Weakref", "Reference"):
        referent = constraint._ref() if kind == "Weakref" else None
        yield name, Leaf("object", type(referent).__name__, identity=hash(constraint))
        return
    if kind in ("List", "Tuple"):
        items = (constraint.components_tuple if kind == "List" else constraint).components
        yield name, Leaf("structure", f"{kind.lower()} of {len(items)}")
        parts = {f"[{index}]": item for index, item in enumerate(items[:16])}
    elif kind == "Dict":
        yield name, Leaf("structure", f"dict of {len(constraint.mapping)}")
        parts = {f'["{key}"]': item for key, item in constraint.mapping.items() if isinstance(key, (str, int))}
    elif kind == "NamedTuple":
        parts = {f".{k}": v for k, v in zip(constraint.attribute_names, constraint.attributes.components, strict=True)}
    elif kind == "PerReplicaSpec":
        parts = {f" on replica {index}": item for index, item in enumerate(constraint._value_specs)}
    elif kind == "IteratorSpec":
        parts = {f" element {index}": item for index, item in enumerate(_flat(constraint._element_spec))}
    elif hasattr(constraint, "shape") and hasattr(constraint, "dtype"):
        shape = tuple(constraint.shape.as_list()) if constraint.shape.rank is not None else None
        text = f"{constraint.dtype.name}{list(shape) if shape is not None else '[…]'}"
        yield name, Leaf("tensor", text, shape, constraint.dtype.name)
        return
    else:
        yield name, Leaf("object", kind, identity=hash(constraint))
        return
    for suffix, part in parts.items():
        yield from _leaves(name + suffix, part)


def _flat(structure: Any) -> list[Any]:
    if isinstance(structure, (dict, list, tuple)):
        return [x for part in (structure.values() if isinstance(structure, dict) else structure) for x in _flat(part)]
    return [structure]


def name_of(function: Any) -> str:
    graph = vars(function).get("_func_graph")
    return str(vars(function).get("_name") or getattr(graph, "name", None) or "tf.function")


def is_jit(function: Any) -> bool:
    return bool(vars(function).get("_jit_compile"))


def parameter_names(function: Any) -> tuple[str, ...]:
    code = code_of(vars(function).get("_python_function"))
    names = code.co_varnames[: code.co_argcount] if code else ()
    return names[1:] if names[:1] == ("self",) else names


def graph_of(concrete: Any) -> Any:
    return concrete.graph


def drop_traces(graph_ids: set[int], caches: list[Any]) -> None:
    """Empty those caches that hold one of these graphs."""
    for cache in caches:
        if any(id(concrete.graph) in graph_ids for concrete in cache._primary.values()):
            cache.clear()


def cache_type() -> type:
    return sys.modules["tensorflow.core.function.polymorphism.function_cache"].FunctionCache


def was_traced_with_gradients(function: Any) -> bool:
    """For a function whose tracing leaklab did not see, as when an earlier cell called it."""
    state = vars(function)
    cache = state.get("_function_cache") or getattr(state.get("_variable_creation_fn"), "_function_cache", None)
    concrete = next(iter(cache._primary.values()), None) if cache is not None else None
    if concrete is None:
        return False
    operations = concrete.graph.get_operations()[-2000:]
    return any("gradient_tape" in op.name or op.type.startswith("ResourceApply") for op in operations)
