"""Chooses which records stay in the thinned recording of a job of many processes."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

from leaklab.recording.record_index import Entry, RecordIndex, spread
from leaklab.recording.records import Json

_TREES = 500  # Evenly over the run's time.
_TREES_AT_EACH_END = 30
# Of the processes that have ended, so many stay for their growth, as many for their age, and as many for being last.
_MOST_ENDED = 8
_SILENT_SECONDS = 30.0  # A process that has written since then goes on, and needs the definitions that it has written.
_WHOLE_SHARES = 2  # The processes that have joined get as many records together as so many would alone.


@dataclass
class _Joined:
    """What is remembered of a process that has joined."""

    offset: int = -1  # Of the record that introduces it.
    first_time: float = 0.0
    last_time: float = 0.0
    first_bytes: int = 0
    highest_bytes: int = 0
    index: RecordIndex = field(default_factory=RecordIndex)


class JobIndex:
    """Knows where the records of each process lie. That of the first process is None."""

    def __init__(self) -> None:
        self._first = RecordIndex()
        self._joined: dict[int, _Joined] = defaultdict(_Joined)
        self._trees: list[Entry] = []  # One is worth its total, so that peaks stay.
        self._pids_in_trees: dict[int, tuple[int, ...]] = {}  # By offset.
        self._descriptions: dict[int, Entry] = {}  # By pid.
        self._sources: dict[int, int] = {}  # By offset, a digest of the file's name and text.
        self._first_texts: dict[str, int] = {}  # By file, the offset.
        self._emptied_files: set[str] = set()  # Their text must stay, also when the process that has it does not.
        self._last_time = 0.0

    def of(self, process: int | None) -> RecordIndex:
        if process is None:
            return self._first
        return self._joined[process].index

    def add(self, offset: int, record: Json) -> None:
        tag = record["r"]
        time = record["t"]
        self._last_time = max(self._last_time, time)
        if tag == "joined":
            self._joined[record["id"]].offset = offset
            self._joined[record["id"]].first_time = time
        elif tag == "inside":
            self._add_inside(offset, self._joined[record["id"]], record)
        elif tag == "tree":
            self._trees.append(Entry(offset, time, record["total"]))
            self._pids_in_trees[offset] = tuple(map(int, record["processes"]))
        elif tag == "process":
            self._descriptions[record["pid"]] = Entry(offset, time, 0)
        else:
            self._first.add(offset, record)

    def owners_of_samples(self) -> dict[int, int | None]:
        """Return the process of each sample, by offset."""
        return {entry.offset: process for process in (None, *self._joined) for entry in self.of(process).samples}

    def kept_offsets(self) -> set[int]:
        kept = self._first.kept_offsets()
        staying = self._staying()
        for process in staying:
            kept |= process.index.kept_offsets(min(_WHOLE_SHARES / len(staying), 1.0))
            kept.add(process.offset)
        kept.update(offset for file, offset in self._first_texts.items() if file in self._emptied_files)
        trees = spread(self._trees, _TREES, _TREES_AT_EACH_END)
        pids = {pid for tree in trees for pid in self._pids_in_trees[tree.offset]}
        kept.update(tree.offset for tree in trees)
        kept.update(entry.offset for pid, entry in self._descriptions.items() if pid in pids)
        return kept

    def repeated_sources(self, kept: set[int]) -> set[int]:
        """Return the offsets of the sources whose text an earlier one that stays has too."""
        staying = [offset for offset in self._sources if offset in kept]
        first_of_each = {self._sources[offset]: offset for offset in reversed(staying)}
        return set(staying).difference(first_of_each.values())

    def _add_inside(self, offset: int, process: _Joined, line: Json) -> None:
        record = line["record"]
        process.last_time = line["t"]
        process.index.add(offset, record)
        if record["r"] == "sample":
            process.first_bytes = process.first_bytes or record["rss"]
            process.highest_bytes = max(process.highest_bytes, record["rss"])
        elif record["r"] == "source" and record["text"]:
            self._sources[offset] = hash((record["file"], record["text"]))
            self._first_texts.setdefault(record["file"], offset)
        elif record["r"] == "source":
            self._emptied_files.add(record["file"])

    def _staying(self) -> list[_Joined]:
        processes = list(self._joined.values())
        living = [process for process in processes if process.last_time > self._last_time - _SILENT_SECONDS]
        ended = [process for process in processes if process.last_time <= self._last_time - _SILENT_SECONDS]
        grown = heapq.nlargest(_MOST_ENDED, ended, key=lambda process: process.highest_bytes - process.first_bytes)
        oldest = heapq.nlargest(_MOST_ENDED, ended, key=lambda process: process.last_time - process.first_time)
        return list({id(process): process for process in [*living, *grown, *oldest, *ended[-_MOST_ENDED:]]}.values())
