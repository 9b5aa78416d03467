"""The room that a holder has left: slots that are still empty, and pages that are not yet written."""

from __future__ import annotations

import gc
import heapq
import itertools
import operator
import sys
from collections import deque
from typing import Any

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.system import pages
from leaklab.watcher.heap import object_types, slots
from leaklab.watcher.heap.holders import LiveHolder
from leaklab.watcher.heap.slots import is_array, plain
from leaklab.watcher.tensorflow.object_kinds import CONTAINER, INSTANCE

_LEAST_ARRAY = 8 * MB  # A smaller one may lie in pages that were written for something else.
_MOST_ARRAYS = 12  # The largest. Each takes up to a millisecond.
_OBJECTS_IN_AN_ITEM = 40  # So many are searched for its largest array.


def add_to(census: records.Census, found: list[LiveHolder]) -> None:
    """Add to a census what room its holders have left. `found` has all holders, also those without a record."""
    by_path = {record.path: record for record in census.holders}
    for holder in found:
        record = by_path.get(holder.path)
        if record is None:
            continue
        record.slots, record.filled = slots.count(holder.value) or (None, None)
        if record.parts.arrays and (record.length or is_array(holder.value)):
            record.dtype = dtype_of(holder.value)
    arrays = [holder for holder in found if holder.tally.array_bytes >= _LEAST_ARRAY and is_array(holder.value)]
    for array in heapq.nlargest(_MOST_ARRAYS, arrays, key=lambda holder: holder.tally.array_bytes):
        record = _nearest_record(array, by_path)
        unwritten = unwritten_bytes(array.value)
        if record is not None and unwritten is not None:
            record.unwritten = (record.unwritten or 0) + unwritten
    census.file_bytes, census.shared_bytes = pages.backing() or (None, None)


def _nearest_record(holder: LiveHolder | None, by_path: dict[str, records.Holder]) -> records.Holder | None:
    """Return a holder's record, or for a member of a list, which has none, that of the list."""
    while holder is not None:
        if holder.path in by_path:
            return by_path[holder.path]
        holder = holder.parent
    return None


def unwritten_bytes(array: Any) -> int | None:
    """Return how much of a large array, or of the one that it is a view of, takes no memory yet."""
    if not is_array(array):
        return None
    ndarray = sys.modules["numpy"].ndarray
    while is_array(ndarray.base.__get__(array)):
        array = ndarray.base.__get__(array)
    if ndarray.base.__get__(array) is not None:  # A file, or memory that something else owns.
        return None
    whole = plain(array)
    if whole.nbytes < _LEAST_ARRAY:
        return None
    return pages.unwritten_bytes(whole.__array_interface__["data"][0], whole.nbytes)


def dtype_of(holder: Any) -> str | None:
    """Return the type of the numbers in an array, or in the largest array of a container's first item."""
    reached = [holder]
    if issubclass(type(holder), object_types.CONTAINERS):
        reached = _first_item(holder)
    elif is_array(holder) and plain(holder).dtype.kind == "O":
        reached = plain(holder).flat[:1].tolist()
    kinds = object_types.KindCache()
    for thing in itertools.islice(reached, _OBJECTS_IN_AN_ITEM):
        if kinds[type(thing)] in (CONTAINER, INSTANCE):
            reached += gc.get_referents(thing)[:_OBJECTS_IN_AN_ITEM]
    largest = max(map(plain, filter(is_array, reached)), key=operator.attrgetter("nbytes"), default=None)
    if largest is None or largest.dtype.kind not in "fiu":
        return None
    return str(largest.dtype.name)


def _first_item(container: Any) -> list[Any]:
    base = object_types.container_base(container)
    if base is dict:
        return list(itertools.islice(dict.values(container), 1))
    if base in (list, deque):
        return list(itertools.islice(base.__iter__(container), 1))
    return []
