"""The typed records of one run, sorted by type."""

from __future__ import annotations

import typing
from collections.abc import Iterable
from dataclasses import dataclass, field

from leaklab.recording import records
from leaklab.recording.records.reading import from_json, header_from_json


@dataclass
class Records:
    """The header, and a list for each type of record in the order of writing."""

    header: records.Header
    environments: list[records.Environment] = field(default_factory=list)
    workers: list[records.Worker] = field(default_factory=list)
    sources: list[records.Source] = field(default_factory=list)
    notes: list[records.Note] = field(default_factory=list)
    thinnings: list[records.Thinned] = field(default_factory=list)
    ends: list[records.End] = field(default_factory=list)
    clocks: list[records.Clock] = field(default_factory=list)
    groups: list[records.Group] = field(default_factory=list)
    traces: list[records.Trace] = field(default_factory=list)
    samples: list[records.Sample] = field(default_factory=list)
    surges: list[records.Surge] = field(default_factory=list)
    imports: list[records.Importing] = field(default_factory=list)
    collections: list[records.Collection] = field(default_factory=list)
    experiments: list[records.Experiment] = field(default_factory=list)
    windows: list[records.Window] = field(default_factory=list)
    censuses: list[records.Census] = field(default_factory=list)
    leftovers: list[records.Leftovers] = field(default_factory=list)
    pipelines: list[records.Pipeline] = field(default_factory=list)
    stalls: list[records.Stall] = field(default_factory=list)
    resumptions: list[records.Resumed] = field(default_factory=list)
    devices: list[records.Device] = field(default_factory=list)
    usages: list[records.Usage] = field(default_factory=list)
    cards: list[records.Card] = field(default_factory=list)
    exhaustions: list[records.Exhaustion] = field(default_factory=list)

    @classmethod
    def of(cls, lines: Iterable[records.Json]) -> Records:
        """Build it from decoded lines, of which the first is the header.

        Records of unknown types are skipped. Raises `InvalidRecord` at the first line that is wrong.
        """
        remaining = iter(lines)
        found = cls(header_from_json(next(remaining, {})))
        for line in remaining:
            record = from_json(line)
            if record is not None:
                found.add(record)
        return found

    def add(self, record: records.Record) -> None:
        """Append a record to the list for its type."""
        getattr(self, _LIST_NAMES[type(record)]).append(record)


def _list_names() -> dict[type, str]:
    """Map each class of record to the attribute of `Records` that lists it."""
    hints = typing.get_type_hints(Records)
    return {typing.get_args(hint)[0]: name for name, hint in hints.items() if name != "header"}


_LIST_NAMES = _list_names()
