"""Reads the numbers and lengths that the head of a loop names, and runs none of the program's code to do so."""

from __future__ import annotations

import ast
import inspect
from collections import OrderedDict, defaultdict, deque
from types import MemberDescriptorType
from typing import Any

from leaklab.model import ranges
from leaklab.model.loop_lengths import Names
from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.tensorflow import pipelines

# Exactly these types: a subclass may have a `__len__` of the user's. They go by id, as a metaclass may define `==`.
_SIZED = set(map(id, (list, tuple, range, dict, set, frozenset, deque, OrderedDict, defaultdict)))
_NUMPY_INTEGERS = ("numpy.int32", "numpy.int64")
_FIELD_OF_A_NAMED_TUPLE = "_tuplegetter"  # A descriptor that is written in C, as that of a slot is.
_ARRAY = "numpy.ndarray"


class LiveNames(Names):
    """The names as one frame sees them."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def number(self, node: ast.expr) -> float | None:
        value = self._value(node)
        if type(value) is int or type(value) is float:
            return value
        if _type_name(value) in _NUMPY_INTEGERS:
            return int(value)
        return None

    def length(self, node: ast.expr) -> int | None:
        value = self._value(node)
        if _type_name(value).startswith("tqdm."):
            value = _attribute(value, "iterable")
        if id(type(value)) in _SIZED or (_type_name(value) == _ARRAY and value.ndim):
            return len(value)
        if _type_name(value).startswith("tensorflow.python.data.ops.") and _attribute(value, "_inputs") is not None:
            elements = pipelines.most_elements(pipelines.flattened(value)[0])
            if elements != pipelines.ENDLESS:
                return elements
        return None

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return frame_locals.look_up(self._frame, node.id)
        if isinstance(node, ast.Attribute):
            return _attribute(self._value(node.value), node.attr)
        if isinstance(node, ast.Subscript):
            return _item(self._value(node.value), _key_of(node))
        return None


def _attribute(owner: Any, name: str) -> Any:
    if _type_name(owner) == _ARRAY and name == "shape":
        return owner.shape
    if _type_name(owner).startswith("absl.flags."):
        flag = _item(inspect.getattr_static(owner, "__flags", None), name)
        return inspect.getattr_static(flag, "_value", None)
    value = inspect.getattr_static(owner, name, None)
    if value is None:
        return _item(owner, name)  # Many a configuration is a dict that gives its items as attributes.
    if type(value) is MemberDescriptorType or type(value).__name__ == _FIELD_OF_A_NAMED_TUPLE:
        try:
            return value.__get__(owner)
        except (AttributeError, TypeError):
            return None
    return value


def _item(container: Any, key: object) -> Any:
    if issubclass(type(container), dict) and key is not None:
        return dict.get(container, key)
    if (type(container) is tuple or type(container) is list) and type(key) is int and key < len(container):
        return container[key]
    return None


def _key_of(subscript: ast.Subscript) -> object:
    """Return the constant between the brackets. Before Python 3.9 it is wrapped, and 3.7 has a node for a string."""
    key: Any = subscript.slice
    if type(key).__name__ == "Index":
        key = key.value
    return vars(key).get("s", ranges.literal(key))


def _type_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"
