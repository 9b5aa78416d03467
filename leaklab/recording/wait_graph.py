"""Follows `blocked_by` through the threads of a stall."""

from __future__ import annotations

from collections.abc import Sequence

from leaklab.recording.records import ThreadState


def follow_waits(threads: Sequence[ThreadState], start: int | None) -> tuple[list[int], int | None]:
    """Go from the thread at `start` to the one that it waits for, and so on.

    Returns the indices of the threads that were passed, and that of the one which was met again, if
    any was.
    """
    path: list[int] = []
    index = start
    while index is not None and index not in path:
        path.append(index)
        index = threads[index].blocked_by
    return path, index


def deadlocked(threads: Sequence[ThreadState]) -> list[ThreadState]:
    """Return the first threads that wait for each other in a circle, or none."""
    for start in range(len(threads)):
        path, met_again = follow_waits(threads, start)
        if met_again is not None:
            circle = path[path.index(met_again) :]
            return [threads[index] for index in circle]
    return []
