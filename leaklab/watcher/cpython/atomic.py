"""Does several things with no other thread, signal handler or garbage collection in between.

Python lets those in only between bytecodes. So each action is an iterator built from C functions
alone, such as `map` over `getattr`, and one call of `list` runs them all. An action does nothing
until then.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, starmap
from typing import Any


def result_of(function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """Return an action that makes the call and yields its result."""
    return starmap(function, [arguments])


def effect_of(function: Callable[..., None], *arguments: Any) -> Iterator[Any]:
    """Return an action that makes a call which returns None, and yields nothing."""
    return filter(None, result_of(function, *arguments))


def at_once(*actions: Iterable[Any]) -> list[Any]:
    """Run the actions, and return all that they yield.

    The collector is off meanwhile, which nothing else can see.
    """
    was_on: list[bool] = []
    pause = chain(effect_of(was_on.extend, result_of(gc.isenabled)), effect_of(gc.disable))
    once_if_it_was_on = compress([()], was_on)
    resume: Iterator[Any] = filter(None, starmap(gc.enable, once_if_it_was_on))
    try:
        return list(chain(pause, *actions, resume))
    except BaseException:
        list(resume)
        raise
