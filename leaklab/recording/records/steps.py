"""Records about the program's steps, and about the objects and graph traces that it makes."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.model.site import Site
from leaklab.recording.records.base import Record, Shapes, optional
from leaklab.recording.records.words import ChangeKind, ClockKind, GroupKind, Phase


@dataclass
class Clock(Record):
    """Something that recurs and may be the step. A later one with the same id replaces it."""

    TAG = "clock"

    id: int
    kind: ClockKind
    name: str
    site: Site | None = None
    phase: Phase | None = None
    rank: float = 0  # The higher, the more surely a tick is a step.
    library: Site | None = optional(None)  # The line that ticks, if `site` only calls an installed package.
    jit: bool | None = optional(None)  # For a function: XLA compiles it.
    estimated: bool | None = optional(None)  # For a loop: its count is an estimate.
    bookkeeping: bool | None = optional(None)  # It only reads the global step, or evaluates a constant for Keras.
    # The steps that Keras means to make.
    planned: int | None = optional(None, written_if=lambda clock: clock.kind == "keras")
    shapes: list[Shapes] = optional([])  # Some of the inputs that were seen.
    t: float = 0.0


@dataclass
class Group(Record):
    """The objects of one kind that one line made. Samples count them."""

    TAG = "group"

    id: int
    kind: GroupKind
    name: str
    site: Site | None = None
    library: Site | None = optional(None)  # The line of an installed package at which one was last seen to be made.
    jit: bool | None = optional(None)  # For functions and traces: XLA compiles them.
    defined_by_user: bool | None = optional(None)  # For functions and traces.
    # For iterators: the id of the pipeline that they run.
    pipeline: int | None = optional(None, written_if=lambda group: group.kind == "iterators")
    persistent: bool | None = optional(None)  # For tapes.
    # For threads: where their function is defined.
    runs: Site | None = optional(None, written_if=lambda group: group.kind == "threads")
    op: str | None = optional(None)  # For ops: which op the line adds.
    t: float = 0.0


@dataclass
class Change:
    """How one argument differs from that of the most similar earlier trace."""

    argument: str
    how: ChangeKind
    before: str
    after: str
    type: str | None = optional(None)  # For a changed value: its Python type.
    # For a changed shape: the axes whose length differs.
    axes: list[int] = optional([], written_if=lambda change: change.how == "shape")


@dataclass
class Trace(Record):
    """One tracing of a function into a graph."""

    TAG = "trace"

    group: int
    name: str
    site: Site | None  # The call that caused it.
    number: int  # Among the traces of its function, from 1.
    bytes: int = 0  # The live bytes that the trace and its first call added.
    signature: dict[str, str] = field(default_factory=dict)  # Each argument, to its description.
    changes: list[Change] = field(default_factory=list)
    t: float = 0.0
