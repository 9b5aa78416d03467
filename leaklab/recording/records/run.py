"""Records about the run as a whole: how it began, where it ran, and how it ended."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.recording.records.base import Record, optional
from leaklab.recording.records.words import Ending, Mode

FORMAT = "leaklab-recording"
VERSION = 1


@dataclass
class Header:
    """The first line of a recording. It has neither a type nor a time."""

    format: str = FORMAT
    version: int = VERSION
    mode: Mode | None = None
    started: float | None = None  # Unix time.
    pid: int | None = None
    host: str | None = None
    command: list[str] = field(default_factory=list)
    worker: str | None = None  # The name from TF_CONFIG, or the scheduler's rank.
    limit: int | None = None  # The bytes that the job may use.
    total_steps: int | None = optional(None)  # The length of the real job, as the user gave it.
    environment: dict[str, str] = field(default_factory=dict)  # Versions, platform and allocator variables.
    # The probes that were switched off. `attach` has no probes.
    without: list[str] = optional([], written_if=lambda header: header.mode != "attach")
    # A digest that stands in for `host` in a redacted recording.
    machine: int | None = optional(None, written_if=lambda header: header.redacted)
    redacted: bool = optional(False)


@dataclass
class Environment(Record):
    """Additions to the header's `environment`."""

    TAG = "environment"

    values: dict[str, str]
    t: float = 0.0


@dataclass
class Worker(Record):
    """Replaces the header's `worker`, when the program sets TF_CONFIG itself."""

    TAG = "worker"

    name: str | None
    t: float = 0.0


@dataclass
class Source(Record):
    """The text of one of the user's files, or of a library's that a finding may name."""

    TAG = "source"

    file: str
    text: str
    package: str | None = optional(None)  # The installed package, if the file does not count as the user's.
    t: float = 0.0


@dataclass
class Note(Record):
    """Says what was not measured, and why."""

    TAG = "note"

    id: str
    text: str
    t: float = 0.0


@dataclass
class Thinned(Record):
    """The last record of a file that a thinned one has replaced."""

    TAG = "thinned"

    t: float = 0.0


@dataclass
class End(Record):
    """How the run ended. Of several, the last counts."""

    TAG = "end"

    how: Ending
    code: int | None = None  # The exit status.
    detail: str | None = None  # The exception, the signal, or why the job was stopped.
    # None after a signal means that the system does not tell.
    oom_killed: bool | None = optional(None, written_if=lambda end: end.how == "signal")
    t: float = 0.0
