"""Rewrites a long recording with fewer old records, keeping its peaks.

It works on decoded JSON and copies lines as they are, so that records and fields which it does not
know live on.
"""

from __future__ import annotations

import bisect
import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from leaklab.recording.lines import decode, encode
from leaklab.recording.records import Json


class _Quota(NamedTuple):
    """How many records of one series stay."""

    spread: int  # Evenly over the run's time.
    at_each_end: int


# Together these bound the size of a thinned recording, however long the run.
_SAMPLES = _Quota(1500, 100)
_OTHERS = _Quota(30, 10)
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


def thin(old: IO[bytes], new: IO[bytes]) -> None:
    """Copy what is worth keeping of the complete lines of `old`, and leave it at the first byte that was not read.

    It reads twice, so that it holds only numbers in memory.
    """
    header = old.readline()
    new.write(header)
    new.flush()  # By this, what a kill leaves behind is known for leaklab's.
    index = _Index()
    end = len(header)
    for offset, line in _complete_lines(old, end, math.inf):
        end = offset + len(line)
        record = decode(line)
        if record:
            index.add(offset, record)
    for line in _lines_that_stay(_complete_lines(old, len(header), end), index):
        new.write(line)
    old.seek(end)


def _complete_lines(file: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its offset, which is counted here: `tell` gives up the GIL, and a busy job keeps it long."""
    file.seek(offset)
    while offset < end:
        line = file.readline()
        if not line.endswith(b"\n"):
            return
        yield offset, line
        offset += len(line)


def _lines_that_stay(lines: Iterable[tuple[int, bytes]], index: _Index) -> Iterator[bytes]:
    """Yield the chosen lines.

    Each sample that is dropped is merged into the next one that stays.
    """
    kept = index.kept_offsets()
    samples = {entry.offset for entry in index.samples}
    dropped: Json | None = None  # The samples since the last that stayed, as one.
    for offset, line in lines:
        sample = None
        if offset in samples and (dropped or offset not in kept):
            sample = decode(line)
        if not sample:
            if offset in kept:
                yield line
            continue
        if dropped:
            sample = _merged(dropped, sample, index.ticking_clocks)
        if offset in kept:
            yield encode(sample)
            dropped = None
        else:
            dropped = sample


def _merged(earlier: Json, later: Json, ticking_clocks: set[str]) -> Json:
    """Return the later sample, with the highs of the earlier and the counts that only the earlier has."""
    merged = dict(later)
    highest = max(_peak_with_children(earlier), _peak_with_children(later))
    merged["peak"] = highest - later.get("children", 0)
    merged["merged"] = earlier.get("merged", 1) + later.get("merged", 1)
    if "busy" in earlier:
        merged["busy"] = max(earlier["busy"], later.get("busy", 0))
    if "groups" in earlier:
        merged["groups"] = {**earlier["groups"], **later.get("groups", {})}
    if "clocks" in earlier:
        ticking = {clock: count for clock, count in earlier["clocks"].items() if clock in ticking_clocks}
        merged["clocks"] = {**ticking, **later.get("clocks", {})}
    for name, (earlier_current, earlier_peak) in earlier.get("devices", {}).items():
        devices = merged.setdefault("devices", {})
        current, later_peak = devices.get(name, (earlier_current, 0))
        devices[name] = [current, max(earlier_peak, later_peak)]
    return merged


def _peak_with_children(sample: Json) -> int:
    peak: int = max(sample.get("peak", 0), sample.get("rss", 0)) + sample.get("children", 0)
    return peak


class _Entry(NamedTuple):
    """What is remembered of one record."""

    offset: int
    time: float
    worth: int  # Among those of one stretch of time, the worthiest stays.


class _Index:
    """Knows where each record lies, and chooses those that are worth keeping."""

    def __init__(self) -> None:
        self.samples: list[_Entry] = []
        # The others were tried and given up, and may be countless.
        self.ticking_clocks: set[str] = set()
        # By type and id, the offset of the latest.
        self._definitions: dict[str, dict[str, int]] = defaultdict(dict)
        self._surges: dict[int, _Entry] = {}  # By id. A surge is worth its height.
        self._surge_starts: dict[int, float] = {}  # By offset.
        # By pid. One is worth the child's memory.
        self._child_censuses: dict[int, list[_Entry]] = defaultdict(list)
        self._others: dict[tuple[str, Any], list[_Entry]] = defaultdict(list)  # By type and group.

    def add(self, offset: int, record: Json) -> None:
        tag = record["r"]
        time = record["t"]
        if tag == "sample":
            self.samples.append(_Entry(offset, time, _worth_of_sample(record)))
            counts = record.get("clocks", {})
            self.ticking_clocks.update(clock for clock, count in counts.items() if count >= _FEWEST_TICKS)
        elif tag in _DEFINED_BY:
            defined = str(record[_DEFINED_BY[tag]])
            self._definitions[tag][defined] = offset
        elif tag == "surge":
            self._surges[record["id"]] = _Entry(offset, time, record["top"] - record["base"])
            self._surge_starts[offset] = record["start"]
        elif tag == "census" and "pid" in record:
            self._child_censuses[record["pid"]].append(_Entry(offset, time, record["anon"]))
        else:  # The more fields it has, the more it tells.
            self._others[tag, record.get("group")].append(_Entry(offset, time, len(record)))

    def kept_offsets(self) -> set[int]:
        """Choose the records that stay."""
        entries = self._kept_surges()
        moments = [surge.time for surge in entries]
        moments += [self._surge_starts[surge.offset] for surge in entries]
        for (tag, _), series in self._others.items():
            chosen = _spread(series, *_OTHERS)
            entries += chosen
            if tag != "trace":
                moments += [entry.time for entry in chosen]
        entries += self._kept_child_censuses()
        entries += _spread(self.samples, *_SAMPLES)
        entries += self._samples_around(moments)
        return {entry.offset for entry in entries} | self._kept_definitions()

    def _kept_surges(self) -> list[_Entry]:
        surges = list(self._surges.values())
        highest = heapq.nlargest(_HIGHEST_SURGES, surges, key=lambda surge: surge.worth)
        return highest + surges[-_LATEST_SURGES:]

    def _kept_child_censuses(self) -> list[_Entry]:
        children = list(self._child_censuses.values())
        grown = heapq.nlargest(_MOST_CHILDREN, children, key=_growth)
        kept = []
        for censuses in grown + children[-_MOST_CHILDREN:]:
            kept += _spread(censuses, *_OTHERS)
        return kept

    def _samples_around(self, moments: list[float]) -> list[_Entry]:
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


def _growth(censuses: list[_Entry]) -> int:
    return censuses[-1].worth - censuses[0].worth


def _worth_of_sample(sample: Json) -> int:
    """Rate a sample: higher if it was taken between steps, lower if its figures are old."""
    worth = 0
    if "at" in sample:
        worth += 1
    if "stale" in sample:
        worth -= 1
    return worth


def _spread(entries: list[_Entry], count: int, at_each_end: int) -> list[_Entry]:
    """Choose the first and the last entries, and the worthiest of each of up to `count` stretches of time."""
    if len(entries) <= count + 2 * at_each_end:
        return entries
    duration = max(_SHORTEST_RUN_SECONDS, max(entry.time for entry in entries))
    # Each stretch is two of an earlier thinning or the same, so that thinning again leaves no
    # uneven gaps.
    stretch_seconds = 2.0 ** math.ceil(math.log2(duration / count))
    worthiest: dict[int, _Entry] = {}
    for entry in entries:
        stretch = int(entry.time / stretch_seconds)
        if stretch not in worthiest or entry.worth >= worthiest[stretch].worth:
            worthiest[stretch] = entry
    return [*entries[:at_each_end], *worthiest.values(), *entries[-at_each_end:]]
