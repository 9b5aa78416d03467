"""Follows each holder through the censuses, and picks those at which the growth is best named."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from leaklab.analysis.series import trend
from leaklab.analysis.series.curve import Series
from leaklab.recording.lines import Record

_CHILDREN_EXPLAIN = 0.7
_LEAST_BYTES = 100_000


@dataclass
class Holder:
    sightings: list[tuple[int, Record]] = field(default_factory=list)
    whole: Record | None = None  # Its last sighting in a census that did not run out of time.
    library_object: str | None = None  # The path of the object in whose private attribute it lies.
    unseen_until: int | None = None  # The last census before its first sighting, when it was too small to record.

    @property
    def record(self) -> Record:
        return self.sightings[-1][1]

    @property
    def path(self) -> str:
        return str(self.record["path"])

    def series(self, value: Callable[[Record], float]) -> Series:
        seen = Series((step, value(record)) for step, record in self.sightings)
        start = self.unseen_until
        if self.record.get("role") in ("library", "stray") and seen.added > 0:
            # Before its first sighting it was not small but not sought, so its line is drawn back to nothing.
            start = round(max(seen.steps[0] - seen.values[0] * np.ptp(seen.steps) / seen.added, 0))
        return seen if start is None else Series([(start, 0), *zip(seen.steps, seen.values, strict=True)])

    @property
    def bytes(self) -> Series:
        return self.series(lambda record: record["bytes"])

    @property
    def length(self) -> Series:
        return self.series(lambda record: record.get("length", 0))

    def kept(self, kind: str) -> Series:
        return self.series(lambda record: record.get("keeps", {}).get(kind, 0))

    def gains(self, kind: str) -> bool:
        is_thread_local = self.record["type"] == "_local"  # It holds a share for each thread that lives.
        return self.kept(kind).added >= 2 or (kind == "thread" and is_thread_local)


def follow(censuses: list[tuple[int, Record]]) -> dict[str, Holder]:
    holders: dict[str, Holder] = {}
    previous = None
    for step, census in censuses:
        for record in census["holders"]:
            if not record.get("unmeasured") or record["bytes"]:
                holder = holders.setdefault(record["path"], Holder(unseen_until=previous))
                holder.sightings.append((step, _made_whole(record, holder.whole) if census.get("partial") else record))
                holder.whole = holder.whole if census.get("partial") else record
        previous = step
    return holders


def _made_whole(record: Record, whole: Record | None) -> Record:
    """A census that ran out of time has a container's length, but may have sized only some of its members."""
    if not (whole and whole.get("length") and record.get("length")):
        return record
    times = record["length"] / whole["length"]
    if record["bytes"] >= 0.8 * times * whole["bytes"]:
        return record
    counts = {name: {key: round(n * times) for key, n in whole.get(name, {}).items()} for name in ("keeps", "parts")}
    return {**record, **counts, "bytes": round(times * whole["bytes"])}


def trend_below_the_noise(censuses: list[tuple[int, Record]], whole: trend.Trend, end: int) -> trend.Trend | None:
    """A container that grows in a straight line is a leak, even where the whole process is too noisy to show it."""
    for holder in sorted(growing(censuses), key=lambda holder: -holder.bytes.added):
        held = holder.bytes
        if len(held.steps) < 5 or held.steps[-1] < 0.75 * end or held.added < 3 * trend.SMALLEST_RISE:
            continue
        rate = held.added / (held.steps[-1] - held.steps[0])
        off_the_line = float(np.ptp(held.values - rate * held.steps))
        if trend.BOOKKEEPING_RATE < rate < whole.floor and off_the_line < 0.08 * held.added:
            span = end - held.steps[0]
            return trend.Trend("growing", rate, off_the_line / span, held.steps[0], rise=rate * span, floor=rate / 3)
    return None


def growing(censuses: list[tuple[int, Record]]) -> list[Holder]:
    """The outermost container whose length grows, or else the innermost object that accounts for the bytes."""
    holders = follow(censuses)
    # A name that later censuses no longer find has let go, unless it was a local of a program that has ended.
    recent = censuses[max(len(censuses) - 3, 0)][0] if censuses else 0
    below: dict[str | None, list[Holder]] = defaultdict(list)
    for holder in holders.values():
        if holder.sightings[-1][0] >= recent and holder.record["parent"] != holder.path:
            below[holder.record["parent"]].append(holder)
    sized_in_full = not any(census.get("partial") for _, census in censuses)

    def pick(holder: Holder) -> list[Holder]:
        lengthens = holder.length.rises(0) >= 2 and holder.length.added >= 3 and not holder.length.wavers()
        added = holder.bytes.added
        if lengthens and (added > _LEAST_BYTES or holder.record.get("keeps")):
            return [holder]
        inner = [found for child in below.pop(holder.path, []) for found in pick(child)]
        for found in inner:
            if found.path.startswith(f"{holder.path}._") and found.record.get("owner") == holder.record.get("owner"):
                found.library_object = holder.path
        if any(_is_next_link(found, holder) for found in inner):
            return [holder]
        if added <= _LEAST_BYTES or sum(found.bytes.added for found in inner) >= _CHILDREN_EXPLAIN * added:
            return inner
        grows = holder.bytes.rises(0) >= 2 and not (sized_in_full and holder.bytes.wavers())
        return [holder] if grows else inner

    return [found for root in below[None] if root.record.get("role") != "thread" for found in pick(root)]


def _is_next_link(inner: Holder, outer: Holder) -> bool:
    """A chain of like objects goes by the name of its head, and not by the link at which the walk stopped."""
    alike = inner.record["type"] == outer.record["type"] and "length" not in inner.record
    return alike and inner.record["parent"] == outer.path
