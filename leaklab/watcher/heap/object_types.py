"""Sorts types into the few kinds that a walk of the heap treats differently."""

from __future__ import annotations

import _io
import collections
import functools
import sys
import types
import weakref

from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import objects

CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
_CONTAINER_TYPES = frozenset(CONTAINERS)

# Counted, and not entered: what they hold is measured by a probe of its own.
SEALED = {"iterator", "variable", "function", "dataset", "tape", "session", "graph", "process"}
# Counted, and entered.
NOTABLE = {"model", "generator", "thread", "figure", "traceback"}
# What a proxy, a half-built object or a container that another thread is changing raises. One must not end a walk.
ODDITIES = (AttributeError, LookupError, ReferenceError, RuntimeError, TypeError, ValueError)

_BY_TYPE: dict[type, str] = {
    **dict.fromkeys((int, float, complex, bool, str, bytes, bytearray, type(None), range), "atom"),
    **dict.fromkeys((types.ModuleType, type, types.CodeType, types.BuiltinFunctionType, weakref.ref), "opaque"),
    **dict.fromkeys(CONTAINERS, "container"),
    types.FunctionType: "closure",
    types.GeneratorType: "generator",
    types.TracebackType: "traceback",
    types.FrameType: "frame",
    functools._lru_cache_wrapper: "memo",
}
_BY_NAME = {
    ("numpy", "ndarray"): "array",
    ("numpy", "generic"): "atom",
    ("numpy", "dtype"): "opaque",
    ("threading", "Thread"): "thread",
    ("subprocess", "Popen"): "process",
    ("multiprocessing", "BaseProcess"): "process",
    ("matplotlib", "Figure"): "figure",
    ("traitlets", "HasTraits"): "opaque",  # The notebook's shell, kernel and widgets.
    ("_pytest", "Node"): "opaque",
    ("_pytest", "Config"): "opaque",
    ("mmap", "mmap"): "opaque",
}


class Kinds(dict[type, str]):
    """A cache for one walk, since it holds the types."""

    def __missing__(self, cls: type) -> str:
        self[cls] = kind = _kind_of(cls)
        return kind


def _package(cls: type) -> str:
    module = vars(cls).get("__module__") if cls.__flags__ & (1 << 9) else cls.__module__  # Heap types may lie.
    return module.partition(".")[0] if isinstance(module, str) else ""


def _kind_of(cls: type) -> str:
    if found := objects.kind_of(cls):
        return found
    if _package(cls) == "leaklab":
        return "opaque"
    for base in cls.__mro__:
        if kind := _BY_TYPE.get(base) or _BY_NAME.get((_package(base), base.__name__)):
            return kind
    return "instance"


def is_open_file(thing: object) -> bool:
    """A walk must not hold one: another thread may drop it meanwhile, and count on its being closed."""
    cls = type(thing)
    return issubclass(cls, _io._IOBase) and not issubclass(cls, (_io.StringIO, _io.BytesIO))


def is_foreign(cls: type) -> bool:
    """An extension's object, which may own memory that `sys.getsizeof` does not tell."""
    written_in_python = any(type(value) is types.FunctionType for value in vars(cls).values())
    plain = _package(cls) in sys.stdlib_module_names and cls.__name__ not in ("ImagingCore", "PyCapsule")
    return not written_in_python and not plain and class_site(cls) is None and not cls.__dictoffset__


def class_site(cls: type) -> user_code.Site | None:
    """The first method of a class that the user wrote, or line 0 of its file if it has none."""
    for value in list(vars(cls).values()):
        if type(value) is types.FunctionType and user_code.USER_FILES[value.__code__.co_filename]:
            return value.__code__.co_filename, value.__code__.co_firstlineno
    name = vars(cls).get("__module__")
    module = sys.modules.get(name) if isinstance(name, str) else None
    file = vars(module).get("__file__") if type(module) is types.ModuleType else None
    return (file, 0) if isinstance(file, str) and file.endswith(".py") and user_code.USER_FILES[file] else None


def container_base(thing: object) -> type:
    cls = type(thing)
    return cls if cls in _CONTAINER_TYPES else next(base for base in CONTAINERS if issubclass(cls, base))


def length_of(container: object) -> int:
    """By the built-in type's own method, since a subclass may do anything in its `__len__`."""
    return int(container_base(container).__len__(container))  # type: ignore[attr-defined]
