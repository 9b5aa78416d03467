"""Records about what lies ahead of the job: the turns that its loops have left, and the limits on its memory."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.recording.records.base import Record, optional
from leaklab.recording.records.words import LimitSource


@dataclass
class Loop:
    """One loop around a step. What could not be read is None."""

    turns: int | None = optional(None)  # How many it makes in all.
    done: int | None = optional(None)  # Those before the present one.
    may_end_early: bool = optional(False)


@dataclass
class Progress(Record):
    """Where the loops around a clock stood at one of its ticks."""

    TAG = "progress"

    clock: int
    count: int
    loops: list[Loop]  # Outermost first.
    t: float = 0.0


@dataclass
class Limit:
    """One bound on the job's memory."""

    source: LimitSource
    bytes: int
    others: int = optional(0)  # The part that other processes hold.
    swap: int = optional(0)  # The free swap that the job may use beyond it.


@dataclass
class Limits(Record):
    """All bounds on the job's memory. Of several, the last counts."""

    TAG = "limits"

    limits: list[Limit]
    t: float = 0.0
