"""What `explain` returns."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from typing import Any

from leaklab.model.result import SCHEMA, Finding, Json


@dataclass
class AllocatorState:
    """The pool at the failure. `layout` gives, for each of its equal slices by address, the share that is in use."""

    name: str | None
    limit_bytes: int | None
    in_use_bytes: int | None
    reserved_bytes: int | None
    largest_hole_bytes: int | None
    layout: list[float]
    blocks: list[Json]


@dataclass(repr=False)
class Explanation:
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

    def redacted(self) -> Explanation:
        """A copy that holds no text of the log: only its figures, the names of Python files, and types of op."""
        from leaklab.logs.redaction import redacted

        return redacted(self)

    def save_html(self, path: str | os.PathLike[str], redact: bool = False) -> None:
        """Write one self-contained page. `redact` writes that of `redacted()`."""
        from leaklab.report import log_report
        from leaklab.report.saving import write_text

        write_text(path, log_report.page(self.redacted() if redact else self))

    def __str__(self) -> str:
        from leaklab.report import log_report

        return log_report.text(self)

    def __repr__(self) -> str:
        return f"<Explanation {self.summary!r}>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from leaklab.report import log_report

        return {"text/plain": str(self), "text/html": log_report.fragment(self)}
