"""Sorts types into the few kinds that a walk of the heap treats differently."""

from __future__ import annotations

import _io
import array
import collections
import functools
import sys
import types
import weakref
from typing import Any, Dict

from leaklab.model.site import Site
from leaklab.watcher.cpython import user_code, versions
from leaklab.watcher.tensorflow import object_kinds as kinds
from leaklab.watcher.tensorflow import objects
from leaklab.watcher.tensorflow.object_kinds import Kind

CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)

# Counted, and not entered: what they hold is measured by a probe of its own.
SEALED = {
    kinds.DATASET,
    kinds.FUNCTION,
    kinds.GRAPH,
    kinds.ITERATOR,
    kinds.PROCESS,
    kinds.SESSION,
    kinds.TAPE,
    kinds.VARIABLE,
}
# Counted, and entered.
NOTABLE = {kinds.FIGURE, kinds.GENERATOR, kinds.MODEL, kinds.THREAD, kinds.TRACEBACK}
# What a proxy, a half-built object or a container that another thread is changing raises. One must
# not end a walk.
ODD_OBJECT_ERRORS = (AttributeError, LookupError, ReferenceError, RuntimeError, TypeError, ValueError)

_CONTAINER_TYPES = frozenset(CONTAINERS)
_HEAP_TYPE_FLAG = 1 << 9  # Py_TPFLAGS_HEAPTYPE: the class was made at run time.

_KIND_BY_TYPE: dict[type, Kind] = {
    **dict.fromkeys((int, float, complex, bool, str, bytes, bytearray, type(None), range), kinds.ATOM),
    **dict.fromkeys((types.ModuleType, type, types.CodeType, types.BuiltinFunctionType, weakref.ref), kinds.OPAQUE),
    **dict.fromkeys(CONTAINERS, kinds.CONTAINER),
    types.FunctionType: kinds.CLOSURE,
    types.GeneratorType: kinds.GENERATOR,
    types.TracebackType: kinds.TRACEBACK,
    types.FrameType: kinds.FRAME,
    functools._lru_cache_wrapper: kinds.MEMO,
}
# By package and name, so that nothing has to be imported.
_KIND_BY_NAME = {
    ("numpy", "ndarray"): kinds.ARRAY,
    ("numpy", "generic"): kinds.ATOM,
    ("numpy", "dtype"): kinds.OPAQUE,
    ("torch", "Tensor"): kinds.OTHER_TENSOR,
    ("jaxlib", "ArrayImpl"): kinds.OTHER_TENSOR,
    ("threading", "Thread"): kinds.THREAD,
    ("subprocess", "Popen"): kinds.PROCESS,
    ("multiprocessing", "BaseProcess"): kinds.PROCESS,
    ("matplotlib", "Figure"): kinds.FIGURE,
    ("traitlets", "HasTraits"): kinds.OPAQUE,  # The notebook's shell, kernel and widgets.
    ("_pytest", "Node"): kinds.OPAQUE,
    ("_pytest", "Config"): kinds.OPAQUE,
    ("mmap", "mmap"): kinds.OPAQUE,
}


class KindCache(Dict[type, Kind]):
    """Gives the kind of any type.

    It holds the types that it was asked about, so it serves only one walk.
    """

    def __missing__(self, cls: type) -> Kind:
        kind = _kind_of(cls)
        self[cls] = kind
        return kind


def _kind_of(cls: type) -> Kind:
    kind = objects.kind_of(cls)
    if kind is not None:
        return kind
    if _package(cls) == "leaklab":
        return kinds.OPAQUE
    for base in cls.__mro__:
        kind = _KIND_BY_TYPE.get(base) or _KIND_BY_NAME.get((_package(base), base.__name__))
        if kind is not None:
            return kind
    return kinds.INSTANCE


def _package(cls: type) -> str:
    """Return the name of the top package that defines a class, or an empty one if it does not tell."""
    if cls.__flags__ & _HEAP_TYPE_FLAG:
        # Its metaclass could run code, or lie, if it were asked for the attribute.
        module = vars(cls).get("__module__")
    else:
        module = cls.__module__
    if not isinstance(module, str):
        return ""
    return module.partition(".")[0]


def is_open_file(thing: object) -> bool:
    """Whether it is a file.

    A walk must not hold one: another thread may drop it, and count on its being closed.
    """
    return is_a_file_type(type(thing))


def is_a_file_type(cls: type) -> bool:
    return issubclass(cls, _io._IOBase) and not is_a_buffer_type(cls)


def is_a_buffer_type(cls: type) -> bool:
    """Whether its instances keep their contents in a buffer of their own, and tell its size."""
    return issubclass(cls, (_io.StringIO, _io.BytesIO, array.array))


def has_a_finaliser(cls: type) -> bool:
    return any("__del__" in vars(base) for base in cls.__mro__)


def is_foreign(cls: type) -> bool:
    """Whether the class is or derives from an extension's, whose objects may own memory that Python does not tell."""
    return any(map(_is_an_extensions, cls.__mro__))


def _is_an_extensions(cls: type) -> bool:
    if cls.__basicsize__ <= object.__basicsize__:  # A mixin has no fields in which to keep anything.
        return False
    is_written_in_python = any(type(value) is types.FunctionType for value in vars(cls).values())
    if is_written_in_python or cls.__dictoffset__:
        return False
    only_looks_built_in = cls.__name__ in ("ImagingCore", "PyCapsule")
    if _is_in_the_standard_library(_package(cls)) and not only_looks_built_in:
        return False
    return class_site(cls) is None


def _is_in_the_standard_library(package: str) -> bool:
    return package in sys.builtin_module_names or versions.is_standard_module(package, _file_of_module(package))


def function_site(function: object) -> Site | None:
    """Return the first line of a function that the user wrote. None for any other object."""
    if type(function) is not types.FunctionType:
        return None
    code = function.__code__
    if not user_code.USER_FILES[code.co_filename]:
        return None
    return Site(code.co_filename, code.co_firstlineno)


def class_site(cls: type) -> Site | None:
    """Return the first method of a class that the user wrote, or line 0 of its file if it has none."""
    for value in list(vars(cls).values()):
        if type(value) is types.FunctionType and user_code.USER_FILES[value.__code__.co_filename]:
            return function_site(value)
    file = _file_of_module(vars(cls).get("__module__"))
    if file is not None and file.endswith(".py") and user_code.USER_FILES[file]:
        return Site(file, 0)
    return None


def _file_of_module(name: object) -> str | None:
    if not isinstance(name, str):
        return None
    module = sys.modules.get(name)
    if type(module) is not types.ModuleType:
        return None
    file = vars(module).get("__file__")
    if not isinstance(file, str):
        return None
    return file


def stand_in_name(thing: Any) -> str:
    """Return a name for an object that the user has no variable for: that of its class, or of a generator's call."""
    if type(thing) is types.GeneratorType:
        return f"{thing.gi_code.co_name}()"
    return type(thing).__name__


def container_base(container: object) -> Any:
    """Return the one of CONTAINERS that an object is an instance of."""
    cls = type(container)
    if cls in _CONTAINER_TYPES:
        return cls
    return next(base for base in CONTAINERS if issubclass(cls, base))


def length_of(container: object) -> int:
    """Return a container's length by the built-in type's method, since a subclass may do anything in its own."""
    return int(container_base(container).__len__(container))
