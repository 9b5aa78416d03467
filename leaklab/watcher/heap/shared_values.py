"""Finds the arrays, tensors and long texts below a container's members, each once.

A sample of members cannot tell how many others share what it finds: the next state of one transition is the state of
the following one, and a thousand views have one base. Such values are therefore listed first, and sampled apart.
"""

from __future__ import annotations

import gc
import itertools
import sys
from dataclasses import dataclass, field
from typing import Any

from leaklab.watcher.cpython.refcounts import references_to
from leaklab.watcher.heap import object_types
from leaklab.watcher.tensorflow.object_kinds import ARRAY, ATOM, CONTAINER, INSTANCE, TENSOR

_MEMBERS_TRIED = 8  # To see whether anything is shared. Mostly nothing is, and then this is all that it costs.
_REFERENCES_TRIED = 400
_MOST_REFERENCES = 8_000  # For one container, which takes about 15 ms.
_SHORTEST_TEXT = 1000  # Characters or bytes. Shorter ones weigh little more than what refers to them.
_MANY_VIEWS = 100
_OUR_REFERENCES = 4  # To a value, from the lists of a sweep.
_MUCH_LARGER = 4  # An array of this many times the size of its views is kept for their sake.


@dataclass
class Sweep:
    """What the first members of a container lead to."""

    values: list[list[Any]] = field(default_factory=list)  # For each member, those that no earlier one led to.
    viewed_bytes: int = 0  # Of the arrays among them that much smaller views keep alive.
    # Bases with so many views that a sweep meets few or only one. They are not among `values`. For each, its bytes
    # and the share of its views that were met.
    large_bases: list[tuple[int, float]] = field(default_factory=list)

    def bytes_of_large_bases(self, times: float) -> float:
        """Estimate them for a container that is so many times as long as the sweep."""
        met = sum(size for size, _ in self.large_bases)
        return max(met, times * sum(size * share for size, share in self.large_bases))


class SharedValues:
    """Lists values for one walk of the heap. `seen` has the ids of what that walk has counted."""

    def __init__(self, kinds: object_types.KindCache, seen: set[int]) -> None:
        self._kinds = kinds
        self._seen = seen
        # The ids of values that stand for many more, which were counted without being visited.
        self._standing_for_more: set[int] = set()

    def are_in(self, container: Any) -> bool:
        """Whether a container's first members lead to a value that something else leads to as well."""
        members = first_members(container, _MEMBERS_TRIED)
        walk = _Walk(self._kinds, self._seen, self._standing_for_more, _REFERENCES_TRIED)
        while members:  # They are taken off the list, whose references would be counted.
            walk.values_below(members.pop())
        if walk.met_an_estimate:
            return True
        return walk.found_a_value and max(references_to(walk.visited)) > 1

    def claim(self, members: list[Any], are_all: bool) -> Sweep:
        """Mark the values below as many of the members as can be afforded as seen, and return them."""
        walk = _Walk(self._kinds, self._seen, self._standing_for_more, _MOST_REFERENCES)
        sweep = Sweep()
        for member in members:
            follows_an_estimate = walk.met_an_estimate
            values = walk.values_below(member)
            if values is None:
                break
            if follows_an_estimate and values and not walk.last_met_an_estimate:
                break  # From here on, what it shares with an earlier container was counted there, unmarked.
            sweep.values.append(values)
        claimed = {id(value): value for values in sweep.values for value in values}
        self._seen.update(claimed)
        if not are_all or len(sweep.values) < len(members):
            self._standing_for_more.update(claimed)
        _weigh_bases(sweep, [claimed[key] for key in walk.view_sizes if key in claimed], walk.view_sizes)
        return sweep


def _weigh_bases(sweep: Sweep, bases: list[Any], view_sizes: dict[int, list[int]]) -> None:
    """Note which bases are kept by small views, and set those with many views apart. Each view is a reference."""
    set_apart = set()
    for base, references in zip(bases, references_to(bases)):
        views = view_sizes[id(base)]
        if array_bytes(base) > _MUCH_LARGER * max(sum(views), views[0] * (references - _OUR_REFERENCES)):
            sweep.viewed_bytes += array_bytes(base)
        if references > _MANY_VIEWS:
            sweep.large_bases.append((array_bytes(base), len(views) / references))
            set_apart.add(id(base))
    if set_apart:
        sweep.values = [[value for value in values if id(value) not in set_apart] for values in sweep.values]


class _Walk:
    """Follows a limited number of references, and marks nothing."""

    def __init__(self, kinds: object_types.KindCache, seen: set[int], estimates: set[int], most: int) -> None:
        self.visited: list[Any] = []
        self.view_sizes: dict[int, list[int]] = {}  # By the id of their base.
        self.found_a_value = False
        self.met_an_estimate = False
        self.last_met_an_estimate = False
        self._kinds = kinds
        self._seen = seen
        self._estimates = estimates
        self._references_left = most
        self._visited_ids: set[int] = set()

    def values_below(self, member: Any) -> list[Any] | None:
        """Return the new values that a member is or leads to. None if the references ran out on the way."""
        values = []
        waiting = [member]
        self.last_met_an_estimate = False
        while waiting:
            self._references_left -= 1
            if self._references_left < 0:
                return None
            thing = waiting.pop()
            if not self._is_new_and_may_be_heavy(thing):
                continue
            self._visited_ids.add(id(thing))
            self.visited.append(thing)
            parts = self._parts_of(thing)
            if parts is None:
                self.found_a_value = True
                values.append(thing)
            else:
                waiting += parts
        return values

    def _is_new_and_may_be_heavy(self, thing: Any) -> bool:
        cls = type(thing)
        kind = self._kinds[cls]
        if kind == ATOM:
            if cls not in (str, bytes, bytearray) or len(thing) < _SHORTEST_TEXT:
                return False
        elif kind not in (ARRAY, TENSOR, CONTAINER, INSTANCE) or object_types.is_open_file(thing):
            return False
        if id(thing) in self._estimates:
            self.met_an_estimate = True
            self.last_met_an_estimate = True
        return id(thing) not in self._seen and id(thing) not in self._visited_ids

    def _parts_of(self, thing: Any) -> list[Any] | None:
        """Return what an object leads to. None if it is a value, whose bytes are its own."""
        kind = self._kinds[type(thing)]
        if kind == ARRAY:
            return self._base_of(thing)
        if kind in (ATOM, TENSOR):
            return None
        if kind == CONTAINER and object_types.length_of(thing) > self._references_left:
            self._references_left = 0
            return [None]  # One more reference, which ends the walk.
        return gc.get_referents(thing)

    def _base_of(self, array: Any) -> list[Any] | None:
        base = sys.modules["numpy"].ndarray.base.__get__(array)
        kind = self._kinds[type(base)]
        if base is None or kind not in (ARRAY, ATOM):
            return None
        if kind == ARRAY:
            self.view_sizes.setdefault(id(base), []).append(array_bytes(array))
        return [base]


def array_bytes(array: Any) -> int:
    """Ask `ndarray` itself, since a subclass may do anything in its properties."""
    return int(sys.modules["numpy"].ndarray.nbytes.__get__(array))


def first_members(container: Any, most: int) -> list[Any]:
    """List the first members of a container, or the first values of a dict, by its built-in type's methods."""
    base = object_types.container_base(container)
    if base is dict:
        return list(itertools.islice(dict.values(container), most))
    return list(itertools.islice(base.__iter__(container), most))
