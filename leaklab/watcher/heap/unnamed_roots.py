"""The user's own objects that no name of theirs leads to, such as a generator that only `from_generator` holds."""

from __future__ import annotations

import contextlib
import weakref
from collections import Counter
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from leaklab.watcher.cpython import user_code
from leaklab.watcher.heap.holders import Root
from leaklab.watcher.heap.object_types import stand_in_name

_MOST_OF_A_NAME = 2  # With more instances, the name of the class does not say which one is meant.
_MOST_ROOTS = 12


class UnnamedRoots:
    """Remembers such objects, weakly.

    A deep census finds them, and later censuses start from them too.
    """

    def __init__(self) -> None:
        self._by_name: dict[str, weakref.ref[Any]] = {}

    def notice(self, by_type: dict[type, list[Any]], reached: set[int]) -> None:
        """Remember those of the objects that a walk has not reached, and that their class or function can name."""
        unreached = [(stand_in_name(thing), thing) for thing in _candidates(by_type) if id(thing) not in reached]
        counts = Counter(name for name, _ in unreached)
        for name, thing in unreached:
            has_room = name in self._by_name or len(self._by_name) < _MOST_ROOTS
            if has_room and counts[name] <= _MOST_OF_A_NAME:
                with contextlib.suppress(TypeError):
                    # A class with slots may allow no weak reference.
                    self._by_name[name] = weakref.ref(thing)

    def roots(self) -> list[Root]:
        """Return those that are still alive."""
        things = {name: reference() for name, reference in self._by_name.items()}
        return [Root(name, thing, "stray") for name, thing in things.items() if thing is not None]


def _candidates(by_type: dict[type, list[Any]]) -> Iterator[Any]:
    """Yield the user's generators, and the instances of the classes that have only a few."""
    for cls, instances in by_type.items():
        if cls is GeneratorType:
            yield from (each for each in instances if user_code.USER_FILES[each.gi_code.co_filename])
        elif len(instances) <= _MOST_OF_A_NAME:
            yield from instances
