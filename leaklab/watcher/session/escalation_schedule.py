"""Which of the costly looks follow which rise of memory.

A rise is large once memory has grown enough to be worth them. It is unexplained if the known holders account for
too little of it. Large rises are numbered from 1, and so are the unexplained among them.
"""

from __future__ import annotations

import enum
import sys
from typing import Container, NamedTuple


class Look(enum.Enum):
    """A look that costs too much to be taken while memory is steady."""

    WALK_THE_HEAP = enum.auto()
    COUNT_TYPES = enum.auto()
    DEEP_CENSUS = enum.auto()
    LINE_WINDOW = enum.auto()
    ALLOCATION_WINDOW = enum.auto()


def _every(gap: int, first: int) -> range:
    return range(first, sys.maxsize, gap)


class _Row(NamedTuple):
    """A look, and the numbers of the rises that it follows."""

    look: Look
    at_large: Container[int] = ()
    at_unexplained: Container[int] = ()
    later_at_unexplained: Container[int] = ()


# In the order in which the looks are taken. Once a holder is known they end. Until then the search for it goes on,
# with deep censuses and line windows in turn.
_SCHEDULE = (
    _Row(Look.COUNT_TYPES, at_large=(2, 7)),
    _Row(Look.DEEP_CENSUS, at_large=(2, 7), at_unexplained=(1, 2), later_at_unexplained=_every(2, first=3)),
    _Row(Look.LINE_WINDOW, at_large=(3,), at_unexplained=(2,), later_at_unexplained=_every(2, first=4)),
    _Row(Look.ALLOCATION_WINDOW, at_large=(5,)),
    _Row(Look.WALK_THE_HEAP, at_unexplained=(3,), later_at_unexplained=_every(3, first=6)),
)


def looks_after(large: int, unexplained: int | None) -> list[Look]:
    """Return the looks that follow a rise, given its two numbers. The second is None if the rise is explained."""
    looks = []
    for row in _SCHEDULE:
        is_due = large in row.at_large
        if unexplained is not None:
            is_due = is_due or unexplained in row.at_unexplained or unexplained in row.later_at_unexplained
        if is_due:
            looks.append(row.look)
    return looks


def may_exceed_the_allowance(rise: int) -> bool:
    """Tell whether a rise gets its looks although their time is used up: those numbered 1, 2, 4, 8 and so on do."""
    return bin(rise).count("1") == 1
