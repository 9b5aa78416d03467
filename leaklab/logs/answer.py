"""What a log shows, as plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TypedDict

from leaklab.model.result import SCHEMA, Finding, Json


class LiveBlocks(TypedDict):
    """The live blocks of one size, or one buffer of XLA's, which alone has an op and a shape."""

    bytes: int  # Of each.
    count: int
    op: str
    shape: str


@dataclass
class AllocatorState:
    """The pool at the failure."""

    name: str | None
    limit_bytes: int | None
    in_use_bytes: int | None
    reserved_bytes: int | None
    largest_hole_bytes: int | None
    layout: list[float]  # For each of its equal slices by address, the share that is in use.
    blocks: list[LiveBlocks]  # Those that hold most first.


@dataclass
class LogAnswer:
    """Which memory ran short (`gpu`, `host` or `none`), whether that was fatal, and why."""

    memory: str
    fatal: bool
    summary: str
    findings: list[Finding]
    requested_bytes: int | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    op: str | None = None
    file: str | None = None
    line: int | None = None
    phase: str | None = None
    step: int | None = None
    epoch: int | None = None
    worker: str | None = None
    allocator: AllocatorState | None = None
    evidence: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> Json:
        return {"schema": SCHEMA, "type": "log", **asdict(self)}
