"""Finds the objects in a tree at which its gain accumulates: the deepest that still have nearly all of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.whole import trails
from leaklab.watcher.heap.whole.trails import Step
from leaklab.watcher.heap.whole.tree import Tree
from leaklab.watcher.tensorflow import object_kinds as kinds
from leaklab.watcher.tensorflow import objects

LEAST_GAIN = 100_000  # Bytes. Lighter objects are neither remembered nor followed.
_DOMINANT_SHARE = 0.8  # A member with this much of its container's gain names it better.
_DEEPEST = 14  # Steps.
_MOST_VISITS = 300  # In one tree.
_MOST_REMEMBERED = 5000  # The objects of one tree that are nearest to its root.
_UNNAMED_BETWEEN = 3  # Objects that a step passes over, as it does a closure's tuple and cell.
_ENDS = (kinds.MEMO, kinds.ARRAY, kinds.VARIABLE)  # A census knows more of them than their parts would tell.


class Point(NamedTuple):
    """An object that has gained, and the way to it."""

    gain: float
    steps: tuple[Step, ...]
    addresses: tuple[int, ...]  # Of the object after each step.
    is_the_users: bool = False  # The way to it passes through a function or an object of theirs.


class Accumulation:
    """`before` has the bytes of the heavy objects at the last walk, by address. Any other object is all gain."""

    def __init__(self, tree: Tree, before: Mapping[int, float]) -> None:
        self._tree = tree
        self._before = before
        self._kinds = object_types.KindCache()
        self._visits = 0
        totals = tree.totals()
        heavy = itertools.compress(itertools.count(), map(float(LEAST_GAIN).__le__, totals))
        self._indices = {tree.addresses[index]: index for index in itertools.islice(heavy, _MOST_REMEMBERED)}
        self.bytes = {address: totals[index] for address, index in self._indices.items()}

    def points(self, root: Any, is_a_scope: bool) -> list[Point]:
        here = Point(self._gain(root), (), ())
        if is_a_scope:
            return [point for way, part in self._gaining(root, here, True) for point in self._at_or_in(part, way)]
        if here.gain < LEAST_GAIN:
            return []
        return self._at_or_in(root, here)

    def _gain(self, thing: Any) -> float:
        return self.bytes.get(id(thing), 0) - self._before.get(id(thing), 0)

    def _at_or_in(self, thing: Any, here: Point) -> list[Point]:
        self._visits += 1
        kind = self._kinds[type(thing)]
        if kind in _ENDS or len(here.steps) >= _DEEPEST or self._visits > _MOST_VISITS:
            return [here]
        gaining = list(self._gaining(thing, here, False))
        if kind == kinds.CONTAINER:
            gaining = [(way, part) for way, part in gaining if way.gain >= _DOMINANT_SHARE * here.gain]
        elif any(_is_next_link(part, thing) for _, part in gaining):
            return [here]
        inner = [point for way, part in gaining for point in self._at_or_in(part, way)]
        if kind in object_types.SEALED:  # A probe of its own measures it, but for what the user's code keeps in it.
            return [point for point in inner if point.is_the_users or point.steps[-1].label in objects.UNCOUNTED_PARTS]
        if not inner or (kind == kinds.INSTANCE and not any(_has_a_name_after(point, here) for point in inner)):
            inner = [here]  # As `itertools.cycle` is, and not the list in it.
        if trails.is_the_users(thing):
            return [point._replace(is_the_users=True) for point in inner]
        return inner

    def _gaining(self, thing: Any, here: Point, is_a_scope: bool) -> Iterator[tuple[Point, Any]]:
        """Yield the parts of an object that have gained, and that the tree charges to it."""
        passed: set[int] = set()
        for step, part in trails.parts_of(thing, is_a_scope).items():
            gain = self._gain(part)
            if gain < LEAST_GAIN or id(part) in passed:
                continue
            between = self._between(id(thing), id(part))
            if between is not None:
                passed.update(between, [id(part)])
                yield Point(gain, (*here.steps, step), (*here.addresses, id(part))), part

    def _between(self, outer: int, inner: int) -> list[int] | None:
        """Return the addresses between two objects. None unless the one lies closely below the other."""
        between: list[int] = []
        index = self._indices[inner]
        while index and len(between) <= _UNNAMED_BETWEEN:
            index = self._tree.parents[index]
            if self._tree.addresses[index] == outer:
                return between
            between.append(self._tree.addresses[index])
        return None


def _is_next_link(part: Any, thing: Any) -> bool:
    """Whether both are links of a chain, which goes by the name of its head. Wrappers of a function are none."""
    return type(part) is type(thing) and type(thing) is not FunctionType


def _has_a_name_after(point: Point, here: Point) -> bool:
    return any(step.has_a_name for step in point.steps[len(here.steps) :])
