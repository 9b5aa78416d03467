"""Garbage that piled up until one of the program's own collections freed it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Facts, PlainAction
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.symptoms import garbage
from leaklab.model.units import size
from leaklab.recording import records


@dataclass(frozen=True)
class LargeCollection:
    """The collection among the steps that freed most of what they had made."""

    freed: int
    since: int = 0  # The last step that was sampled before it.
    until: int = 0  # The first after it.

    def sentence(self) -> str:
        return f"One of the program's own collections gave back {size(self.freed)}."

    def group_that_it_freed(self, kind: records.GroupKind, evidence: Evidence) -> records.Group | None:
        """Return a group of that kind whose objects are made in the loop and went with it, if it was large enough."""
        if self.freed < thresholds.LARGE_LIBRARY_GARBAGE:
            return None
        for group in evidence.groups(kind):
            if evidence.multiplies(group.made) and group.alive.at(self.until) < group.alive.at(self.since):
                return group.record
        return None


@dataclass(frozen=True)
class MadeAndDropped(Facts):
    """Objects of TensorFlow's that are cycles, and so outlast their last reference."""

    what: str  # In the plural.

    def summary(self) -> str:
        return f"{self.what.capitalize()} are made in the loop, and each stays until the next full garbage collection."


class CollectionAction(PlainAction):
    MAKE_ONCE_OR_COLLECT = "Make them once, or call gc.collect() after each."


def largest(evidence: Evidence) -> LargeCollection:
    """Return the largest fall that a collection made among the steps.

    Only full collections are recorded. Where the growth was weighed and is garbage, any fall is a collection's.
    """
    weighed = garbage.among_the_steps(evidence)
    is_garbage = weighed is not None and weighed.is_the_growth
    falls = [LargeCollection(0)]
    lowest = math.inf
    for before, after in pairwise(evidence.points):
        lowest = min(lowest, before.live)
        freed = [found.freed for found in evidence.recording.collections if before.t < found.t <= after.t]
        if is_garbage:
            freed.append(before.live - after.live)
        # What it freed beyond the steps' own gain was older than they are.
        falls.append(LargeCollection(round(min(max(freed, default=0), before.live - lowest)), before.step, after.step))
    return max(falls, key=lambda fall: fall.freed)
