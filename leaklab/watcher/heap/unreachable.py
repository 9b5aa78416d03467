"""Finds garbage of any class by arithmetic on reference counts, as the collector would, and frees none of it.

It looks at the newest objects alone: what piles up between two full collections is among them. The arithmetic is done
on addresses, since to hold another thread's object could put off its end or break the filling of a tuple.
"""

from __future__ import annotations

import gc
import operator
import sys
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of

_ADDRESS = "Q"


class _Snapshot(NamedTuple):
    """The newest objects at one instant. Each field has one entry for each."""

    addresses: array[int]
    references: array[int]  # How many it has, apart from leaklab's.
    referents: list[bytes]  # The addresses of what it refers to, packed.


def among_the_newest(count: int) -> list[Any]:
    """Return those of so many objects that only cycles keep alive, but for tuples, which go with their owners."""
    dead = _dead_addresses(_snapshot(count))
    if not dead:
        return []
    newest: list[Any] = []
    # Should a collection have come meanwhile, an address may be another object's. No tuple is held, so that is safe.
    chosen = compress(newest, map(dead.__contains__, map(id, newest)))
    found: list[Any] = []
    is_no_tuple = map(partial(operator.is_not, tuple), map(type, found))
    return at_once(
        _list_the_newest(newest, 2 * count),
        effect_of(found.extend, chosen),
        compress(found, is_no_tuple),
        effect_of(newest.clear),
        effect_of(found.clear),
    )


def _snapshot(most: int) -> _Snapshot:
    newest: list[Any] = []
    addresses = array(_ADDRESS)
    counts = array(_ADDRESS)
    referents_of_each = map(partial(map, id), map(gc.get_referents, newest))
    referents = at_once(
        _list_the_newest(newest, most),
        effect_of(addresses.extend, map(id, newest)),
        effect_of(counts.extend, map(sys.getrefcount, newest)),
        map(bytes, map(partial(array, _ADDRESS), referents_of_each)),
        effect_of(newest.clear),
    )
    if id(newest) in addresses:  # The list was among them itself, and must not seem to keep them alive.
        referents[addresses.index(id(newest))] = b""
    ours = next(map(sys.getrefcount, [object()]))  # What a list and the call add differs between versions.
    return _Snapshot(addresses, array(_ADDRESS, (count - ours for count in counts)), referents)


def _list_the_newest(newest: list[Any], most: int) -> Iterator[Any]:
    """Return an action for `at_once` that fills a list with the objects that the collector came to know last."""
    generations: Iterator[list[Any]] = map(gc.get_objects, (2, 1, 0))
    older = slice(None, -most)
    if sys.version_info < (3, 8):  # It lists only all generations at once: the youngest first, each from its oldest.
        generations = result_of(gc.get_objects)
        older = slice(most, -most)
    return chain(filter(None, map(newest.extend, generations)), effect_of(newest.__delitem__, older))


def _dead_addresses(snapshot: _Snapshot) -> set[int]:
    """Return the addresses of the objects that nothing outside the snapshot leads to."""
    unreached = dict(zip(snapshot.addresses, snapshot.referents))
    from_inside = Counter(filter(unreached.__contains__, _unpacked(snapshot.referents)))
    counted = zip(snapshot.addresses, snapshot.references)
    reached = {address for address, count in counted if count > from_inside.get(address, 0)}
    while reached:
        referents = list(map(unreached.pop, reached))
        reached = set(filter(unreached.__contains__, _unpacked(referents)))
    return set(unreached)


def _unpacked(packed: list[bytes]) -> array[int]:
    return array(_ADDRESS, b"".join(packed))
