"""Rewrites a long recording with fewer old records, keeping its peaks.

It works on decoded JSON and copies lines as they are, so that records and fields which it does not
know live on.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import IO

from leaklab.recording.job_index import JobIndex
from leaklab.recording.lines import decode, encode
from leaklab.recording.records import Json


def thin(old: IO[bytes], new: IO[bytes]) -> None:
    """Copy what is worth keeping of the complete lines of `old`, and leave it at the first byte that was not read.

    It reads twice, so that it holds only numbers in memory.
    """
    header = old.readline()
    new.write(header)
    new.flush()  # By this, what a kill leaves behind is known for leaklab's.
    index = JobIndex()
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


def _lines_that_stay(lines: Iterable[tuple[int, bytes]], index: JobIndex) -> Iterator[bytes]:
    """Yield the chosen lines.

    Each sample that is dropped is merged into the next one of its process that stays.
    """
    kept = index.kept_offsets()
    repeated_sources = index.repeated_sources(kept)
    owners = index.owners_of_samples()
    dropped: dict[int | None, Json] = {}  # By process, the samples since the last that stayed, as one.
    for offset, line in lines:
        needs_merging = offset in owners and (owners[offset] in dropped or offset not in kept)
        record = None
        if needs_merging or offset in repeated_sources:
            record = decode(line)
        if not record:
            if offset in kept:
                yield line
            continue
        if offset in repeated_sources:
            record["record"]["text"] = ""
            yield encode(record)
            continue
        process = owners[offset]
        sample = record.get("record", record)
        if process in dropped:
            sample.update(_merged(dropped.pop(process), sample, index.of(process).ticking_clocks))
        if offset in kept:
            yield encode(record)
        else:
            dropped[process] = sample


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
