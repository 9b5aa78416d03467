"""Keeps leaklab's short-lived objects from bringing on a garbage collection, unseen by the program.

A collection that comes early can hide a fault. One that starts on leaklab's thread runs the program's finalizers
there, where a database connection or a window refuses to be closed. The collector's thresholds are never changed.
"""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator
from itertools import repeat, starmap
from types import CellType

from leaklab.capture import background, frames
from leaklab.capture.atomic import at_once, effect_of

_ROOM_FOR_A_POLL = 600  # Objects that the watcher may have alive at once.


def is_on() -> bool:
    """Whether a collection could come at any moment anyway."""
    return gc.isenabled() and gc.get_threshold()[0] > 0


def program_stands_still() -> bool:
    """Whether this is the program's only thread, so that none of its code runs until leaklab returns."""
    return set(frames.running_threads()) - background.running == {threading.get_ident()}


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Only while the program stands still: otherwise it could see the collector off, or have its own choice undone."""
    if not (gc.isenabled() and program_stands_still()):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


class Room:
    """The collector starts when enough more objects were made than freed. So freeing spare ones makes room."""

    def __init__(self) -> None:
        self._spare = _cells(_ROOM_FOR_A_POLL)

    def make(self) -> int:
        """Returns how many it freed, for `give_back`."""
        count, threshold = gc.get_count()[0], gc.get_threshold()[0]
        freed = max(min(_ROOM_FOR_A_POLL - (threshold - count), count, len(self._spare)), 0)
        del self._spare[len(self._spare) - freed :]
        return freed

    def give_back(self, freed: int) -> None:
        """The program's next collection then comes when it would have."""
        if freed:
            at_once(effect_of(self._spare.extend, starmap(CellType, repeat((), freed))))


def _cells(count: int) -> list[CellType]:
    return at_once(starmap(CellType, repeat((), count)))
