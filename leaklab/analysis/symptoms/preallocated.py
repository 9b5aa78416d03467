"""The finding of the kind `python-container` for arrays that were allocated whole, and are being written."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from leaklab.analysis.caps.cap import smaller_type
from leaklab.analysis.caps.program import Program
from leaklab.analysis.cause import Cause, Facts
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.source import container_name
from leaklab.analysis.symptoms.first_writes import FillingArrays
from leaklab.model.result import Json, place
from leaklab.model.site import Site
from leaklab.model.units import size
from leaklab.recording import records

_MOST_NAMED = 3


@dataclass(frozen=True)
class BeingWritten(Facts):
    name: str
    others: list[str]  # Arrays of the same object, which are counted with it.
    allocated_bytes: int
    written_bytes: int
    goes_on: bool
    written_at: Site | None

    def summary(self) -> str:
        amounts = f"{size(self.written_bytes)} of {size(self.allocated_bytes)}"
        subject = f"{self.name} was"
        if self.others:
            subject = f"{self.name} and the arrays beside it were"
        if self.goes_on:
            return f"{subject} allocated ahead, and the job has written {amounts} so far."
        return f"{subject} allocated ahead, and the job has written {amounts}."

    def details(self) -> list[str]:
        sentences = ["An array takes memory only as it is written, so resident memory climbs with nothing allocated."]
        if self.written_at:
            sentences.append(f"It is written at {place(*self.written_at)}.")
        if self.others:
            sentences.append(f"The figures include {_listed(self.others)}.")
        if not self.goes_on and self.written_bytes < self.allocated_bytes / 2:
            sentences.append("No more of it was written in the last steps. The rest would take memory if it were.")
        return sentences

    def data(self) -> Json:
        return {"allocated_bytes": self.allocated_bytes, "written_bytes": self.written_bytes}


@dataclass(frozen=True)
class AllocateLess:
    dtype: str | None

    def advice(self) -> str:
        return (
            "If that is more than you can afford, lower its capacity, or keep it on disk with np.memmap."
            f"{smaller_type(self.dtype)}"
        )


def cause_of(kind: str, filling: FillingArrays, evidence: Evidence) -> Cause:
    largest, *others = filling.arrays
    record = largest.record
    near = record.owner or record.scope
    written_at = evidence.code.adder(record.path, near)
    site = _allocating_line(record, written_at, evidence.code.program) or written_at or near
    if written_at == site:
        written_at = None
    allocated = round(filling.allocated)
    written = round(filling.written.last)
    facts = BeingWritten(record.path, [other.path for other in others], allocated, written, filling.goes_on, written_at)
    return Cause(
        kind,
        site,
        record.path,
        facts,
        AllocateLess(record.dtype),
        bytes=written,
        bytes_per_step=round(filling.rate),
        ceiling_bytes=round(written + filling.to_come),
    )


def _allocating_line(record: records.Holder, written_at: Site | None, program: Program) -> Site | None:
    """Return the line that sets the array's name to what a call returns: the nearest below its class or function."""
    near = record.owner or record.scope or written_at
    sites = []
    for use in program.named(container_name(record.path)):
        statement = program.statement(use)
        is_set = isinstance(getattr(use, "ctx", None), ast.Store) and isinstance(statement, ast.Assign | ast.AnnAssign)
        is_like_its_path = isinstance(use, ast.Attribute) == (record.owner is not None)
        if is_set and is_like_its_path and any(isinstance(part, ast.Call) for part in ast.walk(statement)):
            sites.append(program.site(use))
    if near is None:
        return next(iter(sites), None)
    return min(sites, key=lambda site: (site.file != near.file, site.line < near.line, site.line), default=None)


def _listed(paths: list[str]) -> str:
    if len(paths) > _MOST_NAMED:
        return f"{', '.join(paths[:_MOST_NAMED])} and {len(paths) - _MOST_NAMED} more"
    return ", ".join(paths)
