"""The signature of a graph trace, read off its arguments. Before TensorFlow 2.12 the cache does not tell it.

None of the program's code is run, and none of its objects is kept.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from leaklab.watcher.tensorflow import objects, signatures
from leaklab.watcher.tensorflow.signatures import Leaf, Signature

_DEEPEST = 8  # Levels of lists and dicts. One may contain itself.
_VALUES = (int, float, bool, str, bytes, type(None))
_TENSOR_CLASSES = {"Tensor", "TensorSpec", "BaseResourceVariable", "VariableSpec", "RaggedTensor", "SparseTensor"}
_COMPOSITE_CLASSES = {"CompositeTensor", "TypeSpec"}

# An address is soon used again, so it would not tell a new object from the one that has just gone.
_serials: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_next_serial = itertools.count()


def of_arguments(names: Sequence[str], arguments: Sequence[Any], keywords: dict[str, Any]) -> Signature:
    """Flatten the arguments of a trace. `names` are those of the first positional ones."""
    named = dict(zip(names, arguments))
    for index in range(len(names), len(arguments)):
        named[f"args_{index - len(names)}"] = arguments[index]
    named.update(keywords)
    leaves = (leaf for name, value in named.items() for leaf in _leaves(name, value, _DEEPEST))
    return dict(itertools.islice(leaves, signatures.MOST_LEAVES))


def _leaves(name: str, value: Any, levels_left: int) -> Iterator[tuple[str, Leaf]]:
    cls = type(value)
    for plain in (list, tuple, dict):
        if issubclass(cls, plain):
            yield name, Leaf("structure", f"{plain.__name__} of {plain.__len__(value)}")
    parts = _parts_of(value)
    if parts is None:
        yield name, _leaf(value)
    elif levels_left:
        for suffix, part in parts.items():
            yield from _leaves(name + suffix, part, levels_left - 1)


def _parts_of(value: Any) -> dict[str, Any] | None:
    """Return the parts of a compound value, by what each adds to the name. None if it is not compound."""
    cls = type(value)
    if issubclass(cls, dict):
        entries = itertools.islice(dict.items(value), signatures.MOST_LEAVES)
        return {f'["{key}"]': part for key, part in entries if type(key) in (str, int)}
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return {f".{field}": part for field, part in zip(cls._fields, tuple.__iter__(value))}
    for plain in (list, tuple):
        if issubclass(cls, plain):
            items = itertools.islice(plain.__iter__(value), signatures.MOST_ITEMS)
            return {f"[{index}]": part for index, part in enumerate(items)}
    replicas = objects.replicas(value)
    if replicas is not None:
        return {f" on replica {index}": part for index, part in enumerate(replicas)}
    if _is_one_of(cls, {"OwnedIterator", "IteratorV2", "IteratorSpec"}):
        return signatures.elements_of(value)
    if _is_one_of(cls, {"PerReplicaSpec"}):
        return signatures.replicas_of(value)
    return None


def _leaf(value: Any) -> Leaf:
    cls = type(value)
    if cls in _VALUES:
        return Leaf("value", signatures.shown(value), dtype=cls.__name__, identity=hash(value))
    if _is_one_of(cls, _TENSOR_CLASSES):
        return signatures.tensor_leaf(value)
    if _is_one_of(cls, _COMPOSITE_CLASSES):  # Its type decides, and not which object it is.
        return Leaf("object", cls.__name__)
    return Leaf("object", cls.__name__, identity=_identity_of(value))


def _is_one_of(cls: type, names: set[str]) -> bool:
    """Whether a class is or extends one of TensorFlow's with such a name."""
    return any(base.__name__ in names and base.__module__.startswith("tensorflow") for base in cls.__mro__)


def _identity_of(value: Any) -> int | None:
    """Return a number that only this object has. None if its own code says what it is equal to."""
    methods: tuple[object, object] = (type(value).__eq__, type(value).__hash__)
    if methods != (object.__eq__, object.__hash__):
        return None
    if not type(value).__weakrefoffset__:
        return id(value)
    return _serials.setdefault(value, next(_next_serial))
