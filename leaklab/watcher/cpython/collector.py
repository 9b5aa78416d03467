"""Keeps leaklab's short-lived objects from bringing on a garbage collection, unseen by the program.

A collection that comes early can hide a fault. One that starts on leaklab's thread runs the
program's finalizers there, where a database connection or a window refuses to be closed. The
collector's thresholds are never changed.
"""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator
from itertools import repeat, starmap

from leaklab.watcher.cpython import frames, hidden_thread, versions
from leaklab.watcher.cpython.atomic import at_once, effect_of

_OBJECTS_OF_A_POLL = 600  # The most that the watcher's thread may have alive at once.
_OBJECTS_TO_FALL_ASLEEP = 30  # What it makes from giving the room back until it waits.


def is_on() -> bool:
    """Whether a collection could come at any moment anyway."""
    return gc.isenabled() and gc.get_threshold()[0] > 0


def collect_earlier_garbage() -> None:
    """Collect before steps are repeated on request: what earlier code left would hide a leak by going among them."""
    if is_on():
        gc.collect()


def program_stands_still() -> bool:
    """Whether this is the program's only thread, so that none of its code runs until leaklab returns."""
    threads_of_the_program = set(frames.running_threads()) - hidden_thread.running
    return threads_of_the_program == {threading.get_ident()}


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Switch the collector off for a block, if the program stands still.

    Otherwise the program could see the collector off, or have its own choice undone.
    """
    if not (gc.isenabled() and program_stands_still()):
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


class Headroom:
    """Makes room for a poll's objects before the next collection.

    The collector starts when enough more objects were made than freed. So freeing spare ones puts
    it off.
    """

    def __init__(self) -> None:
        self._spare = at_once(_new_objects(_OBJECTS_OF_A_POLL))

    def make(self) -> None:
        """Free spare objects until a poll fits in before the next collection."""
        if self._spare:
            # The lines below make an object too, which must not be the one that starts it.
            self._spare.pop()
        lacking = _OBJECTS_OF_A_POLL - _objects_until_a_collection()
        freed = min(lacking, gc.get_count()[0], len(self._spare))
        if freed > 0:
            del self._spare[-freed:]

    def give_back(self) -> None:
        """Make them anew, so that the program's next collection comes about when it would have.

        The program may have used up the room meanwhile. What no longer fits is given back after a
        later poll.
        """
        missing = _OBJECTS_OF_A_POLL - len(self._spare)
        fitting = min(missing, _objects_until_a_collection() - _OBJECTS_TO_FALL_ASLEEP)
        if fitting > 0:
            at_once(effect_of(self._spare.extend, _new_objects(fitting)))


def _objects_until_a_collection() -> int:
    return gc.get_threshold()[0] - gc.get_count()[0]


def _new_objects(count: int) -> Iterator[object]:
    """Return an action for `at_once` that yields objects which the collector counts."""
    return starmap(versions.new_counted_object, repeat((), count))
