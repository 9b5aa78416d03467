"""Does several things with no other thread, signal handler or garbage collection in between.

Python lets those in only between bytecodes. So each step is an iterator built from C functions alone, such as `map`
over `getattr`, and one call of `list` runs them all. A step does nothing until then.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, starmap
from typing import Any


def result_of(function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """A step that makes the call and yields its result."""
    return starmap(function, [arguments])


def effect_of(function: Callable[..., None], *arguments: Any) -> Iterator[Any]:
    """A step that makes a call which returns None, and yields nothing."""
    return filter(None, result_of(function, *arguments))


def at_once(*steps: Iterable[Any]) -> list[Any]:
    """All that the steps yield. The collector is off meanwhile, which nothing else can see."""
    was_on: list[bool] = []
    pause = chain(effect_of(was_on.extend, result_of(gc.isenabled)), effect_of(gc.disable))
    resume: Iterator[Any] = filter(None, starmap(gc.enable, compress([()], was_on)))
    try:
        return list(chain(pause, *steps, resume))
    except BaseException:
        list(resume)
        raise
