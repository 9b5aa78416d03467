"""The user's own objects that no name of theirs leads to, such as a generator that only `from_generator` holds."""

from __future__ import annotations

import contextlib
import types
import weakref
from collections import Counter
from typing import Any

from leaklab.watcher.cpython import user_code
from leaklab.watcher.heap.holders import Root

_MOST_OF_A_NAME, _MOST = 2, 12


class Strays:
    """A deep census finds them, and later censuses start from them too."""

    def __init__(self) -> None:
        self._known: dict[str, weakref.ref[Any]] = {}

    def notice(self, by_type: dict[type, list[Any]], reached: set[int]) -> None:
        things = [thing for cls, many in by_type.items() if _may_stray(cls, many) for thing in many]
        named = [(_name(thing), thing) for thing in things if id(thing) not in reached and _is_the_users(thing)]
        counts = Counter(name for name, _ in named)
        for name, thing in named:
            if counts[name] <= _MOST_OF_A_NAME and (name in self._known or len(self._known) < _MOST):
                with contextlib.suppress(TypeError):  # A class with slots may allow no weak reference.
                    self._known[name] = weakref.ref(thing)

    def roots(self) -> list[Root]:
        things = {name: reference() for name, reference in self._known.items()}
        return [Root(name, thing, "stray") for name, thing in things.items() if thing is not None]


def _may_stray(cls: type, instances: list[Any]) -> bool:
    return cls is types.GeneratorType or len(instances) <= _MOST_OF_A_NAME


def _is_the_users(thing: Any) -> bool:
    return type(thing) is not types.GeneratorType or user_code.USER_FILES[thing.gi_code.co_filename]


def _name(thing: Any) -> str:
    return f"{thing.gi_code.co_name}()" if type(thing) is types.GeneratorType else type(thing).__name__
