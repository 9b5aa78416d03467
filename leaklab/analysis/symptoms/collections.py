"""Garbage that piled up until one of the program's own collections freed it."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Facts, PlainAction
from leaklab.analysis.evidence import Evidence
from leaklab.model.units import size
from leaklab.recording import records


@dataclass(frozen=True)
class LargeCollection:
    """The full collection that freed most."""

    freed: int

    def sentence(self) -> str:
        return f"One of the program's own collections gave back {size(self.freed)}."

    def group_that_it_freed(self, kind: records.GroupKind, evidence: Evidence) -> records.Group | None:
        """Return a group of that kind whose objects are made in the loop, if the collection was large enough."""
        if self.freed < thresholds.LARGE_LIBRARY_GARBAGE:
            return None
        return next((group.record for group in evidence.groups(kind) if evidence.multiplies(group.made)), None)


@dataclass(frozen=True)
class MadeAndDropped(Facts):
    """Objects of TensorFlow's that are cycles, and so outlast their last reference."""

    what: str  # In the plural.

    def summary(self) -> str:
        return f"{self.what.capitalize()} are made in the loop, and each stays until the next full garbage collection."


class CollectionAction(PlainAction):
    MAKE_ONCE_OR_COLLECT = "Make them once, or call gc.collect() after each."


def largest(evidence: Evidence) -> LargeCollection:
    return LargeCollection(max((collection.freed for collection in evidence.recording.collections), default=0))
