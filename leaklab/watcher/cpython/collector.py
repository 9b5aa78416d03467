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

from leaklab.watcher.cpython import frames, hidden_thread
from leaklab.watcher.cpython.atomic import at_once, effect_of

_ROOM_FOR_A_POLL = 600  # Objects that the watcher may have alive at once.
_ROOM_TO_FALL_ASLEEP = 30  # Objects that it makes from giving the room back until it waits.


def is_on() -> bool:
    """Whether a collection could come at any moment anyway."""
    return gc.isenabled() and gc.get_threshold()[0] > 0


def program_stands_still() -> bool:
    """Whether this is the program's only thread, so that none of its code runs until leaklab returns."""
    return set(frames.running_threads()) - hidden_thread.running == {threading.get_ident()}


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

    def make(self) -> None:
        """Frees spare objects until a poll fits in before the next collection."""
        if self._spare:
            self._spare.pop()  # The lines below make an object too, which must not be the one that starts it.
        lacking = _ROOM_FOR_A_POLL - _objects_until_a_collection()
        freed = min(lacking, gc.get_count()[0], len(self._spare))
        if freed > 0:
            del self._spare[-freed:]

    def give_back(self) -> None:
        """Makes them anew, so that the program's next collection comes about when it would have.

        The program may have used up the room meanwhile. What no longer fits is given back after a later poll.
        """
        owed = _ROOM_FOR_A_POLL - len(self._spare)
        given = min(owed, _objects_until_a_collection() - _ROOM_TO_FALL_ASLEEP)
        if given > 0:
            at_once(effect_of(self._spare.extend, starmap(CellType, repeat((), given))))


def _objects_until_a_collection() -> int:
    return gc.get_threshold()[0] - gc.get_count()[0]


def _cells(count: int) -> list[CellType]:
    return at_once(starmap(CellType, repeat((), count)))
