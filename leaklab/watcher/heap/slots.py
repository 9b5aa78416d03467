"""Lists and arrays of objects that are made at full length, as `[None] * n` is, and filled later."""

from __future__ import annotations

import itertools
import operator
import sys
from typing import Any

_MOST_READ = 30_000  # Slots. Those after them are read at a stride.
_FEWEST_PLACEHOLDERS = 13  # A shorter list is a record with fields, and no store.


def count(store: Any) -> tuple[int, int] | None:
    """Return the numbers of all slots and of the filled ones, if a store ends in placeholders."""
    found = filled(store)
    if found is None:
        return None
    _, number = found
    return _length(store), number


def filled(store: Any) -> tuple[list[Any], int] | None:
    """Return the first members that are no placeholders, and how many there are in all.

    None unless its last slots all hold one and the same object.
    """
    last = _part(store, slice(-_FEWEST_PLACEHOLDERS, None))
    if len(last) < _FEWEST_PLACEHOLDERS or len(set(map(id, last))) > 1:
        return None
    stride = _length(store) // _MOST_READ | 1
    first = _without(last[0], _part(store, slice(_MOST_READ)))
    later = _without(last[0], _part(store, slice(_MOST_READ, None, stride)))
    return first or later, len(first) + stride * len(later)


def is_array(thing: Any) -> bool:
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    return ndarray is not None and issubclass(type(thing), ndarray)


def plain(array: Any) -> Any:
    """Return a view that is no subclass, since that may do anything in its properties."""
    ndarray = sys.modules["numpy"].ndarray
    return ndarray.view(array, ndarray)


def _length(store: Any) -> int:
    if is_array(store):
        return int(plain(store).size)
    return list.__len__(store)


def _part(store: Any, part: slice) -> list[Any]:
    """Return some members of a list or an array of objects. Anything else has none."""
    if issubclass(type(store), list):
        return list(list.__getitem__(store, part))
    if is_array(store) and plain(store).dtype.kind == "O":
        return list(plain(store).flat[part].tolist())
    return []


def _without(placeholder: Any, members: list[Any]) -> list[Any]:
    return list(itertools.compress(members, map(operator.is_not, members, itertools.repeat(placeholder))))
