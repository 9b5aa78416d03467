"""Chooses the members of a large container that stand for all, and scales up what they weigh."""

from __future__ import annotations

import itertools
from typing import Any

from leaklab.watcher.heap import object_types, shared_values, slots
from leaklab.watcher.heap.tally import Tally

MOST_SAMPLES = 300
MOST_LISTED = 30_000  # Members. A longer container is not even copied.

_GOLDEN_RATIO = 0.6180339887


def unseen_members(container: Any, seen: set[int]) -> tuple[list[Any], int]:
    """Return the members that no other holder has claimed, or some of them, and how many there are."""
    base = object_types.container_base(container)
    length = base.__len__(container)
    if length <= MOST_LISTED:
        listed = _first_members(container, base, None)
        by_id = dict(zip(map(id, listed), listed))
        members = [by_id[key] for key in itertools.filterfalse(seen.__contains__, by_id)]
        seen.update(by_id)
        return members, len(members)

    filled = slots.filled(container)
    if filled is not None:
        some, length = filled
    elif base in (list, tuple):
        # An odd one, in case two kinds of member take turns.
        stride = length // MOST_SAMPLES | 1
        some = list(base.__getitem__(container, slice(None, None, stride)))
    else:
        some = _first_members(container, base, MOST_SAMPLES)
    unseen = {id(member): member for member in some if id(member) not in seen}
    if base is dict:  # Keys and values.
        length *= 2
    return list(unseen.values()), length * len(unseen) // max(len(some), 1)


def _first_members(container: Any, base: Any, most: int | None) -> list[Any]:
    """List the first members of a container by its built-in type's methods.

    Of a dict, first keys and then values.
    """
    if base is dict:
        keys = list(itertools.islice(dict.keys(container), most))
        return keys + list(itertools.islice(dict.values(container), most))
    return list(itertools.islice(base.__iter__(container), most))


def filled_members(container: Any) -> tuple[list[Any], int]:
    """Return the first members, and how many there are in all. A ring's list starts full of placeholders."""
    filled = slots.filled(container)
    if filled is not None:
        return filled
    return shared_values.first_members(container, MOST_LISTED), object_types.length_of(container)


def are_alike(tallies: list[Tally]) -> bool:
    return all(map(tallies[-1].equals, tallies))


def scaled_up(measured: list[Tally], population: int) -> Tally:
    """Estimate all the members from those that were measured.

    The first quarter counts only once, since it bears all that the members share.
    """
    unscaled = max(len(measured) // 4, 1)
    if len(measured) == population:
        unscaled = population
    scale = (population - unscaled) / max(len(measured) - unscaled, 1)
    total = Tally()
    for tally in measured[:unscaled]:
        total.add(tally)
    for tally in measured[unscaled:]:
        total.add(tally, scale)
    return total


def spread_order(count: int, most: int) -> list[int]:
    """Return up to `most` indices below `count`, or all of them if there are no more.

    Every prefix of them is spread evenly, without falling into step with a period in the data.
    """
    indices = dict.fromkeys(int(turn * _GOLDEN_RATIO % 1 * count) for turn in range(min(count, most)))
    if count <= most:
        indices.update(dict.fromkeys(range(count)))
    return list(indices)
