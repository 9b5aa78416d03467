"""What a tf.function wraps, and what its cache of graph traces holds."""

from __future__ import annotations

import functools
import inspect
import sys
from dataclasses import dataclass
from types import CodeType
from typing import Any

from leaklab.watcher.tensorflow import signatures
from leaklab.watcher.tensorflow.signatures import Signature

_MOST_WRAPPERS = 10_000  # Up to TensorFlow 2.13, every trace wraps the function once more.
_EARLIER_TRACES_COMPARED = 4
_LAST_OPS_READ = 2000  # Gradients and updates come at the end of a graph.


@dataclass
class TraceRequest:
    """The function that TensorFlow is about to trace."""

    name: str
    code: CodeType | None
    cache: Any  # Its earlier traces.
    jit: bool


def request(arguments: tuple[Any, ...]) -> TraceRequest:
    """Read the arguments of `_create_concrete_function`."""
    if _is_a_method_call(arguments):
        compiler = arguments[0]
        code = code_of(compiler._python_function)
        jit = _asks_for_xla(compiler._function_attributes)
        return TraceRequest(str(compiler._name), code, compiler._function_cache, jit)
    options = arguments[3]
    code = code_of(options.python_function)
    jit = _asks_for_xla(options.attributes)
    return TraceRequest(str(options.name), code, options.function_cache, jit)


def _is_a_method_call(arguments: tuple[Any, ...]) -> bool:
    """Whether `_create_concrete_function` is a method of the cache's owner, as up to TensorFlow 2.13."""
    return hasattr(arguments[0], "_function_cache")


def _asks_for_xla(attributes: dict[str, Any] | None) -> bool:
    return attributes is not None and bool(attributes.get("_XlaMustCompile"))


def code_of(function: Any) -> CodeType | None:
    """Return the code of the Python function under any partials, bound methods and wrappers."""
    for _ in range(_MOST_WRAPPERS):
        if isinstance(function, functools.partial):
            function = function.func
        elif inspect.ismethod(function):
            function = function.__func__
        elif inspect.isfunction(function) and "__wrapped__" in vars(function):
            function = vars(function)["__wrapped__"]
        else:
            break
    if inspect.isfunction(function):
        return function.__code__
    return None


def cached_count(cache: Any) -> int:
    """Return the number of traces in a function's cache."""
    if cache is None:
        return 0
    return len(cache._primary)


def earlier_signatures(cache: Any, most: int = _EARLIER_TRACES_COMPARED) -> list[Signature]:
    """Return the signatures of the latest traces in a cache, newest first."""
    if cache is None:
        return []
    found = []
    for key in reversed(cache._primary):
        found.append(signatures.of_function_type(key[1]))
        if len(found) == most:
            break
    return found


def traced_signature(arguments: tuple[Any, ...]) -> Signature:
    """Return the signature for which `_create_concrete_function` was called.

    That call must have returned.
    """
    if not _is_a_method_call(arguments):
        return signatures.of_function_type(arguments[0])
    # The method is not told the type, but the cache has it by now.
    newest = earlier_signatures(arguments[0]._function_cache, most=1)
    if not newest:
        return {}
    return newest[0]


def name_of(function: Any) -> str:
    """Return the name of a tf.function, or of a concrete function."""
    graph = vars(function).get("_func_graph")
    return str(vars(function).get("_name") or getattr(graph, "name", None) or "tf.function")


def is_jit(function: Any) -> bool:
    """Whether XLA compiles a tf.function."""
    return bool(vars(function).get("_jit_compile"))


def parameter_names(function: Any) -> tuple[str, ...]:
    """Return the names of a tf.function's positional parameters, without `self`."""
    code = code_of(vars(function).get("_python_function"))
    if code is None:
        return ()
    names = code.co_varnames[: code.co_argcount]
    if names[:1] == ("self",):
        return names[1:]
    return names


def graph_of(concrete: Any) -> Any:
    return concrete.graph


def drop_traces(graph_ids: set[int], caches: list[Any]) -> None:
    """Empty those caches that hold one of these graphs."""
    for cache in caches:
        if any(id(concrete.graph) in graph_ids for concrete in cache._primary.values()):
            cache.clear()


def cache_type() -> type:
    """Return the class of the caches in which tf.functions keep their traces."""
    module = sys.modules["tensorflow.core.function.polymorphism.function_cache"]
    cls: type = module.FunctionCache
    return cls


def was_traced_with_gradients(function: Any) -> bool:
    """Whether the first trace of a tf.function takes gradients or applies them.

    It is for a function whose tracing leaklab did not see, as when an earlier cell called it.
    """
    cache = vars(function).get("_function_cache")
    if not cache:
        cache = getattr(vars(function).get("_variable_creation_fn"), "_function_cache", None)
    if cache is None:
        return False
    first = next(iter(cache._primary.values()), None)
    if first is None:
        return False
    operations = first.graph.get_operations()[-_LAST_OPS_READ:]
    return any("gradient_tape" in op.name or op.type.startswith("ResourceApply") for op in operations)
