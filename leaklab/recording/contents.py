"""The typed records of one run, sorted by type."""

from __future__ import annotations

import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from leaklab.recording import records

if TYPE_CHECKING:
    from typing import Protocol

    class _HasId(Protocol):
        @property
        def id(self) -> object: ...


_Definition = TypeVar("_Definition", bound="_HasId")


@dataclass
class Skipped:
    """The lines of a file that could not be used."""

    damaged_lines: int = 0  # They are torn, or fail their check.
    invalid_records: int = 0  # They pass the check, and a field is missing or of the wrong type.
    first_problem: str = ""  # What was wrong with the first invalid record.


@dataclass
class Recording:
    """The header, and a list for each type of record in the order of writing."""

    header: records.Header
    skipped: Skipped = field(default_factory=Skipped)
    environments: list[records.Environment] = field(default_factory=list)
    workers: list[records.Worker] = field(default_factory=list)
    sources: list[records.Source] = field(default_factory=list)
    notes: list[records.Note] = field(default_factory=list)
    thinnings: list[records.Thinned] = field(default_factory=list)
    ends: list[records.End] = field(default_factory=list)
    clocks: list[records.Clock] = field(default_factory=list)
    progress: list[records.Progress] = field(default_factory=list)
    limits: list[records.Limits] = field(default_factory=list)
    groups: list[records.Group] = field(default_factory=list)
    traces: list[records.Trace] = field(default_factory=list)
    samples: list[records.Sample] = field(default_factory=list)
    surges: list[records.Surge] = field(default_factory=list)
    imports: list[records.Importing] = field(default_factory=list)
    buildings: list[records.Building] = field(default_factory=list)
    collections: list[records.Collection] = field(default_factory=list)
    experiments: list[records.Experiment] = field(default_factory=list)
    windows: list[records.Window] = field(default_factory=list)
    native_windows: list[records.NativeWindow] = field(default_factory=list)
    missed_native_windows: list[records.NoNativeWindow] = field(default_factory=list)
    censuses: list[records.Census] = field(default_factory=list)
    leftovers: list[records.Leftovers] = field(default_factory=list)
    pipelines: list[records.Pipeline] = field(default_factory=list)
    stalls: list[records.Stall] = field(default_factory=list)
    stills: list[records.Still] = field(default_factory=list)
    resumptions: list[records.Resumed] = field(default_factory=list)
    devices: list[records.Device] = field(default_factory=list)
    usages: list[records.Usage] = field(default_factory=list)
    cards: list[records.Card] = field(default_factory=list)
    exhaustions: list[records.Exhaustion] = field(default_factory=list)
    joinings: list[records.Joined] = field(default_factory=list)
    insides: list[records.Inside] = field(default_factory=list)
    processes: list[records.Process] = field(default_factory=list)
    trees: list[records.Tree] = field(default_factory=list)

    def add(self, record: records.Record) -> None:
        """Append a record to the list for its type."""
        getattr(self, _LIST_NAMES[type(record)]).append(record)

    def __iter__(self) -> Iterator[records.Record]:
        """Yield every record, type by type."""
        for name in _LIST_NAMES.values():
            yield from getattr(self, name)

    def with_records(self, others: Iterable[records.Record]) -> Recording:
        """Return a recording of the same run that has these records in place of its own."""
        copy = Recording(self.header, self.skipped)
        for record in others:
            copy.add(record)
        return copy

    def has_note(self, note_id: str) -> bool:
        return any(note.id == note_id for note in self.notes)

    @property
    def is_from_outside(self) -> bool:
        """Whether it was made from outside the job, where only resident memory can be seen."""
        return self.header.mode in ("command", "attach", "mprof")

    @property
    def stages(self) -> list[records.Stage]:
        """The stages of all pipelines."""
        return [stage for pipeline in latest(self.pipelines) for stage in pipeline.stages]

    @property
    def source_texts(self) -> dict[str, str]:
        """The text of each of the user's files."""
        return {source.file: source.text for source in self.sources}

    @property
    def worker(self) -> str | None:
        """The job's name among workers. A program may set TF_CONFIG itself, after the header was written."""
        if self.workers:
            return self.workers[-1].name
        return self.header.worker

    @property
    def environment(self) -> dict[str, str]:
        """The header's environment, with all that was added to it later."""
        values = dict(self.header.environment)
        for addition in self.environments:
            values.update(addition.values)
        return values


def latest(definitions: Iterable[_Definition]) -> list[_Definition]:
    """Return the last record for each id, since a later definition replaces an earlier one."""
    return list({definition.id: definition for definition in definitions}.values())


def _list_names() -> dict[type, str]:
    """Map each class of record to the attribute of `Recording` that lists it."""
    hints = typing.get_type_hints(Recording)
    return {typing.get_args(hint)[0]: name for name, hint in hints.items() if typing.get_origin(hint) is list}


_LIST_NAMES = _list_names()
