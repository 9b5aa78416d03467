"""Records about the processes of a job. Sizes are bytes."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from leaklab.recording.records.base import Json, Record, optional
from leaklab.recording.records.run import Header
from leaklab.recording.records.words import Obstacle


@dataclass
class Joined(Record):
    """A process other than the first has begun to watch itself."""

    TAG = "joined"

    id: int  # No two programs of a job share one, though a process keeps its pid over an exec.
    header: Header  # That of its own records.
    forked: bool = optional(False)
    worker: bool = optional(False)  # `multiprocessing` has started it.
    outermost: bool = optional(False)  # No other Python of the job has started it.
    loaded_bytes: int = optional(0)  # The memory that loading the watcher took.
    t: float = 0.0


@dataclass
class Inside(Record):
    """One record of a process that has joined. That record's own time counts from the joining."""

    TAG = "inside"

    id: int
    record: Json
    t: float = 0.0


@dataclass
class Process(Record):
    """A process of the job, as the supervisor sees it. A later one with the same pid replaces it."""

    TAG = "process"

    pid: int
    parent: int
    command: list[str] = field(default_factory=list)
    is_python: bool = optional(False)
    obstacle: Obstacle | None = optional(None)  # What keeps the watcher out of a Python.
    t: float = 0.0


class Footprint(NamedTuple):
    """The resident memory of one process."""

    rss: int
    own: int  # Without mapped files, and without the pages that a fork has left it to share with its parent.


@dataclass
class Tree(Record):
    """All processes of the job at one moment, measured from outside."""

    TAG = "tree"

    total: int  # Resident bytes, with shared pages counted once.
    processes: dict[int, Footprint] = field(default_factory=dict)  # The largest, by pid.
    t: float = 0.0
