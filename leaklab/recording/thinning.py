"""Rewrites a long recording with fewer old records, keeping its peaks."""

from __future__ import annotations

import bisect
import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from leaklab.recording.lines import Record, decode, encode

# Of each series: how many stay spread evenly over the run's time, and how many at its start and at its end.
_SAMPLES, _OTHERS = (1500, 100), (30, 10)
_DEFINED_BY = {"clock": "id", "group": "id", "pipeline": "id", "note": "id", "source": "file"}
_HIGHEST_SURGES, _LATEST_SURGES = 100, 10
_MOST_WORKERS = 8
_LATEST_IDLE_CLOCKS, _FEWEST_TICKS = 200, 3


class _Entry(NamedTuple):
    offset: int
    time: float
    worth: int  # Among those of one stretch of time, the worthiest stays.


def thin(old: IO[bytes], new: IO[bytes]) -> None:
    """Copy the complete lines of `old`, and leave it at the first byte that was not read.

    It reads twice, so that it holds only numbers in memory.
    """
    header = old.readline()
    new.write(header)
    new.flush()  # By this, what a kill leaves behind is known for leaklab's.
    index = _Index()
    end = len(header)
    for offset, line in _lines(old, end, math.inf):
        end = offset + len(line)
        if record := decode(line):
            index.add(offset, record)
    kept = index.kept()
    samples = {entry.offset for entry in index.samples}
    dropped: Record | None = None
    for offset, line in _lines(old, len(header), end):
        if offset in samples and (dropped or offset not in kept) and (sample := decode(line)):
            dropped = _merged(dropped, sample, index.ticking) if dropped else sample
            if offset in kept:
                new.write(encode(dropped))
                dropped = None
        elif offset in kept:
            new.write(line)
    old.seek(end)


def _lines(file: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, bytes]]:
    """Offsets are counted here: `tell` gives up the GIL, and a busy job is slow to give it back."""
    file.seek(offset)
    while offset < end and (line := file.readline()).endswith(b"\n"):
        yield offset, line
        offset += len(line)


def _merged(earlier: Record, later: Record, ticking: set[str]) -> Record:
    """The later sample, with the highs of the earlier and the counts that only the earlier has."""
    top = max(max(s.get("peak", 0), s.get("rss", 0)) + s.get("children", 0) for s in (earlier, later))
    merged = {**later, "peak": top - later.get("children", 0)}
    merged["merged"] = earlier.get("merged", 1) + later.get("merged", 1)
    if "busy" in earlier:
        merged["busy"] = max(earlier["busy"], later.get("busy", 0))
    if "groups" in earlier:
        merged["groups"] = {**earlier["groups"], **later.get("groups", {})}
    if "clocks" in earlier:
        merged["clocks"] = {key: n for key, n in earlier["clocks"].items() if key in ticking} | later.get("clocks", {})
    for name, (current, peak) in earlier.get("devices", {}).items():
        devices = merged.setdefault("devices", {})
        current, later_peak = devices.get(name, (current, 0))
        devices[name] = [current, max(peak, later_peak)]
    return merged


class _Index:
    """Where each record lies, and which of them are worth keeping."""

    def __init__(self) -> None:
        self.samples: list[_Entry] = []
        self.ticking: set[str] = set()  # The other clocks were tried and given up, and may be countless.
        self._series: dict[tuple[str, Any], list[_Entry]] = defaultdict(list)
        self._workers: dict[int, list[_Entry]] = defaultdict(list)
        self._definitions: dict[str, dict[str, int]] = defaultdict(dict)
        self._surges: dict[int, tuple[_Entry, float]] = {}

    def add(self, offset: int, record: Record) -> None:
        kind, time = record["r"], record["t"]
        if kind == "sample":  # One taken between steps says more than one taken by time.
            self.samples.append(_Entry(offset, time, ("at" in record) - ("stale" in record)))
            self.ticking.update(key for key, count in record.get("clocks", {}).items() if count >= _FEWEST_TICKS)
        elif kind in _DEFINED_BY:
            self._definitions[kind][str(record[_DEFINED_BY[kind]])] = offset
        elif kind == "surge":
            self._surges[record["id"]] = _Entry(offset, time, record["top"] - record["base"]), record["start"]
        elif kind == "census" and "pid" in record:
            self._workers[record["pid"]].append(_Entry(offset, time, record["anon"]))
        else:
            self._series[kind, record.get("group")].append(_Entry(offset, time, len(record)))

    def kept(self) -> set[int]:
        surges = list(self._surges.values())
        surges = heapq.nlargest(_HIGHEST_SURGES, surges, key=lambda pair: pair[0].worth) + surges[-_LATEST_SURGES:]
        workers = list(self._workers.values())
        grown = heapq.nlargest(_MOST_WORKERS, workers, key=lambda seen: seen[-1].worth - seen[0].worth)
        entries = [entry for entry, _ in surges]
        moments = [time for entry, start in surges for time in (start, entry.time)]
        for (kind, _), series in self._series.items():
            entries += (chosen := _spread(series, *_OTHERS))
            moments += [entry.time for entry in chosen if kind != "trace"]
        for series in grown + workers[-_MOST_WORKERS:]:
            entries += _spread(series, *_OTHERS)
        entries += _spread(self.samples, *_SAMPLES) + self._samples_around(moments)
        return {entry.offset for entry in entries} | self._kept_definitions()

    def _samples_around(self, moments: Iterable[float]) -> list[_Entry]:
        """They tell at which step a census or a surge came, and what memory was before and after it."""
        places = (bisect.bisect(self.samples, moment, key=lambda entry: entry.time) for moment in moments)
        return [entry for place in places for entry in self.samples[max(place - 2, 0) : place + 2]]

    def _kept_definitions(self) -> set[int]:
        clocks = self._definitions["clock"]
        idle = [offset for key, offset in clocks.items() if key not in self.ticking]
        offsets = {offset for latest in self._definitions.values() for offset in latest.values()}
        return offsets.difference(idle[_LATEST_IDLE_CLOCKS:-_LATEST_IDLE_CLOCKS])


def _spread(entries: list[_Entry], count: int, at_each_end: int) -> list[_Entry]:
    if len(entries) <= count + 2 * at_each_end:
        return entries
    # Each stretch is two of an earlier thinning or the same, so that thinning again leaves no uneven gaps.
    width = 2.0 ** math.ceil(math.log2(max(max(entry.time for entry in entries), 1e-3) / count))
    stretches: dict[int, _Entry] = {}
    for entry in entries:
        stretch = int(entry.time / width)
        if entry.worth >= stretches.get(stretch, entry).worth:
            stretches[stretch] = entry
    return [*entries[:at_each_end], *stretches.values(), *entries[-at_each_end:]]
