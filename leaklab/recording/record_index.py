"""Chooses which records of one process stay in a thinned recording."""

from __future__ import annotations

import bisect
import heapq
import math
from collections import defaultdict
from typing import Any, NamedTuple

from leaklab.recording.records import Json


class _Quota(NamedTuple):
    """How many records of one series stay."""

    spread: int  # Evenly over the run's time.
    at_each_end: int

    def scaled(self, share: float) -> _Quota:
        return _Quota(max(round(share * self.spread), _FEWEST_SPREAD), max(round(share * self.at_each_end), 1))


# Together these bound the size of a thinned recording, however long the run.
_SAMPLES = _Quota(1500, 100)
_OTHERS = _Quota(30, 10)
_FEWEST_SPREAD = 6  # Of any series, however many processes there are.
_HIGHEST_SURGES = 100
_LATEST_SURGES = 10
# The censuses of this many child processes stay for having grown most, and as many for being last.
_MOST_CHILDREN = 8
_IDLE_CLOCKS_AT_EACH_END = 200
_SAMPLES_ON_EACH_SIDE = 2  # Of a record that stays.

_FEWEST_TICKS = 3  # A clock with fewer was tried and given up.
_SHORTEST_RUN_SECONDS = 1e-3  # It keeps a logarithm from failing.
# Types of record of which a later one replaces an earlier one that has the same value in this
# field.
_DEFINED_BY = {"clock": "id", "group": "id", "pipeline": "id", "note": "id", "source": "file"}


class Entry(NamedTuple):
    """What is remembered of one record."""

    offset: int
    time: float
    worth: int  # Among those of one stretch of time, the worthiest stays.


class RecordIndex:
    """Knows where each record lies, and chooses those that are worth keeping."""

    def __init__(self) -> None:
        self.samples: list[Entry] = []
        # The others were tried and given up, and may be countless.
        self.ticking_clocks: set[str] = set()
        # By type and id, the offset of the latest.
        self._definitions: dict[str, dict[str, int]] = defaultdict(dict)
        self._surges: dict[int, Entry] = {}  # By id. A surge is worth its height.
        self._surge_starts: dict[int, float] = {}  # By offset.
        # By pid. One is worth the child's memory.
        self._child_censuses: dict[int, list[Entry]] = defaultdict(list)
        self._others: dict[tuple[str, Any], list[Entry]] = defaultdict(list)  # By type and group.

    def add(self, offset: int, record: Json) -> None:
        tag = record["r"]
        time = record["t"]
        if tag == "sample":
            self.samples.append(Entry(offset, time, _worth_of_sample(record)))
            counts = record.get("clocks", {})
            self.ticking_clocks.update(clock for clock, count in counts.items() if count >= _FEWEST_TICKS)
        elif tag in _DEFINED_BY:
            defined = str(record[_DEFINED_BY[tag]])
            self._definitions[tag][defined] = offset
        elif tag == "surge":
            self._surges[record["id"]] = Entry(offset, time, record["top"] - record["base"])
            self._surge_starts[offset] = record["start"]
        elif tag == "census" and "pid" in record:
            self._child_censuses[record["pid"]].append(Entry(offset, time, record["anon"]))
        else:  # The more fields it has, the more it tells.
            self._others[tag, record.get("group")].append(Entry(offset, time, len(record)))

    def kept_offsets(self, share: float = 1.0) -> set[int]:
        """Choose the records that stay. One of many processes gets only a `share` of the usual number."""
        entries = self._kept_surges(share)
        moments = [surge.time for surge in entries]
        moments += [self._surge_starts[surge.offset] for surge in entries]
        for (tag, _), series in self._others.items():
            chosen = spread(series, *_OTHERS.scaled(share))
            entries += chosen
            if tag != "trace":
                moments += [entry.time for entry in chosen]
        entries += self._kept_child_censuses()
        entries += spread(self.samples, *_SAMPLES.scaled(share))
        entries += self._samples_around(moments)
        return {entry.offset for entry in entries} | self._kept_definitions()

    def _kept_surges(self, share: float) -> list[Entry]:
        surges = list(self._surges.values())
        highest = heapq.nlargest(math.ceil(share * _HIGHEST_SURGES), surges, key=lambda surge: surge.worth)
        return highest + surges[-math.ceil(share * _LATEST_SURGES) :]

    def _kept_child_censuses(self) -> list[Entry]:
        children = list(self._child_censuses.values())
        grown = heapq.nlargest(_MOST_CHILDREN, children, key=_growth)
        kept = []
        for censuses in grown + children[-_MOST_CHILDREN:]:
            kept += spread(censuses, *_OTHERS)
        return kept

    def _samples_around(self, moments: list[float]) -> list[Entry]:
        """Choose the samples that tell at which step a census or a surge came, and the memory before and after it."""
        times = [sample.time for sample in self.samples]
        around = []
        for moment in moments:
            place = bisect.bisect(times, moment)
            first = max(place - _SAMPLES_ON_EACH_SIDE, 0)
            around += self.samples[first : place + _SAMPLES_ON_EACH_SIDE]
        return around

    def _kept_definitions(self) -> set[int]:
        """Choose the latest of each definition, but for most of the clocks that never counted."""
        offsets: set[int] = set()
        for latest in self._definitions.values():
            offsets.update(latest.values())
        clocks = self._definitions["clock"]
        idle = [offset for clock, offset in clocks.items() if clock not in self.ticking_clocks]
        return offsets.difference(idle[_IDLE_CLOCKS_AT_EACH_END:-_IDLE_CLOCKS_AT_EACH_END])


def _growth(censuses: list[Entry]) -> int:
    return censuses[-1].worth - censuses[0].worth


def _worth_of_sample(sample: Json) -> int:
    """Rate a sample: higher if it was taken between steps, lower if its figures are old."""
    worth = 0
    if "at" in sample:
        worth += 1
    if "stale" in sample:
        worth -= 1
    return worth


def spread(entries: list[Entry], count: int, at_each_end: int) -> list[Entry]:
    """Choose the first and the last entries, and the worthiest of each of up to `count` stretches of time."""
    if len(entries) <= count + 2 * at_each_end:
        return entries
    duration = max(_SHORTEST_RUN_SECONDS, max(entry.time for entry in entries))
    # Each stretch is two of an earlier thinning or the same, so that thinning again leaves no
    # uneven gaps.
    stretch_seconds = 2.0 ** math.ceil(math.log2(duration / count))
    worthiest: dict[int, Entry] = {}
    for entry in entries:
        stretch = int(entry.time / stretch_seconds)
        if stretch not in worthiest or entry.worth >= worthiest[stretch].worth:
            worthiest[stretch] = entry
    return [*entries[:at_each_end], *worthiest.values(), *entries[-at_each_end:]]
