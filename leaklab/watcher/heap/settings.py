"""The whole numbers that lie near a container, of which one may be the capacity that the code holds it to."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from leaklab.recording import records
from leaklab.watcher.cpython import interrupts
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.holders import LiveHolder, Root
from leaklab.watcher.heap.hops import Hop, hops_from
from leaklab.watcher.tensorflow import object_kinds as kinds

_MOST_NUMBERS = 200
_MOST_OWNERS = 6
_MOST_OBJECTS_OPENED = 60
_ENDLESS = 10**12  # As `math.inf` and `sys.maxsize` are. Such a limit is recorded as 0, which means none too.


class Settings:
    """Reads them only when a container has grown longer, so that a steady job's recording has none."""

    def __init__(self) -> None:
        self._lengths: dict[str, int] = {}  # At the last census, by path.

    def add_to(self, census: records.Census, recorded: list[LiveHolder], named: list[Root]) -> None:
        before = self._lengths
        self._lengths = {holder.path: holder.length or 0 for holder in recorded}
        longer = [holder for holder in recorded if self._lengths[holder.path] > before.get(holder.path, 0)]
        if before and longer:
            census.numbers = _near(longer, named)


def _near(containers: list[LiveHolder], named: list[Root]) -> dict[str, int]:
    """Return numbers by their paths: the attributes of the containers' owners, variables, and what settings hold."""
    owners = {holder.parent.path: holder.parent.value for holder in containers if holder.parent is not None}
    reader = _Reader()
    beside = reader.parts_of(itertools.islice(owners.items(), _MOST_OWNERS))
    nearest = beside + [(root.path, root.value) for root in named]
    numbers: dict[str, int] = {}
    ambiguous = set()
    for path, number in _numbers_among(nearest + reader.parts_of(nearest)):
        if numbers.setdefault(path, number) != number:  # Two functions have a local of this name.
            ambiguous.add(path)
    return {path: numbers[path] for path in itertools.islice(numbers, _MOST_NUMBERS) if path not in ambiguous}


def _numbers_among(parts: list[Hop]) -> Iterator[tuple[str, int]]:
    for path, value in parts:
        if type(value) is not int and type(value) is not float:
            continue
        if abs(value) >= _ENDLESS:
            yield path, 0
        elif value % 1 == 0:
            yield path, int(value)


class _Reader:
    """Opens a bounded number of plain objects, dicts and classes of the user's."""

    def __init__(self) -> None:
        self._kinds = object_types.KindCache()
        self._opened = 0

    def parts_of(self, things: Iterable[Hop]) -> list[Hop]:
        parts = []
        for path, thing in things:
            try:
                parts += [(path + hop, part) for hop, part in self._hops(thing).items()]
            except object_types.ODD_OBJECT_ERRORS as error:
                interrupts.raise_if_the_programs(error)
        return parts

    def _hops(self, thing: Any) -> dict[str, Any]:
        cls = type(thing)
        kind = self._kinds[cls]
        is_a_class = issubclass(cls, type)
        has_names = is_a_class or issubclass(cls, dict) or kind in (kinds.INSTANCE, kinds.MODEL, kinds.THREAD)
        if not has_names or self._opened >= _MOST_OBJECTS_OPENED:
            return {}
        if is_a_class and object_types.class_site(thing) is None:
            return {}
        self._opened += 1
        if is_a_class:
            return dict(hops_from(thing, kind) or ())
        hops: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            if object_types.class_site(base) is not None:
                hops.update(hops_from(base, kinds.OPAQUE) or ())
        hops.update(hops_from(thing, kind) or ())
        return hops
