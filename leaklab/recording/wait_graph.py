"""Follows `blocked_by` through the threads of a stall record."""

from __future__ import annotations

from leaklab.recording.lines import Record


def chain_from(threads: list[Record], start: int | None) -> tuple[list[int], int | None]:
    """A stall's threads that block each other from `start` on, and the one at which that comes full circle."""
    path: list[int] = []
    while start is not None and start not in path:
        path.append(start)
        start = threads[start].get("blocked_by")
    return path, start


def ring_of(threads: list[Record]) -> list[Record]:
    """The first of a stall's threads that wait for each other."""
    for start in range(len(threads)):
        path, again = chain_from(threads, start)
        if again is not None:
            return [threads[member] for member in path[path.index(again) :]]
    return []
