"""What a diagnosis says. Every view shows these objects, and `to_dict` is the JSON result."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, field
from typing import Any, Dict

SCHEMA = 1

Json = Dict[str, Any]


def place(file: str | None, line: int | None) -> str:
    """Return `train.py:41`, whichever system wrote the path."""
    if not file:
        return ""
    name = re.split(r"[/\\]", file)[-1]
    if not line:
        return name
    return f"{name}:{line}"


@dataclass
class Finding:
    """One cause, with the line of the user's code to open first."""

    kind: str
    summary: str
    fix: str
    evidence: list[str] = field(default_factory=list)
    memory: str = "host"
    file: str | None = None
    line: int | None = None
    holder: str | None = None
    bytes: int | None = None
    bytes_per_step: int | None = None
    ceiling_bytes: int | None = None
    confirmed: bool = False
    certainty: str = "measured"  # Or `confirmed` by an experiment, or only `possible`.
    facts: Json = field(default_factory=dict)
    process: str | None = None  # Which process of the job, when it is not the first.

    def to_dict(self) -> Json:
        return asdict(self)


@dataclass
class Forecast:
    """When resident memory meets the limit, or where it levels off."""

    limit_bytes: int | None = None
    steps_to_limit: int | None = None
    seconds_to_limit: float | None = None
    seconds_range: list[float] | None = None
    plateau_bytes: int | None = None
    bytes_at_end: int | None = None


@dataclass
class Ending:
    """How the program ended: exit, exception, signal, stopped, running or lost."""

    how: str
    code: int | None = None
    detail: str | None = None
    oom_killed: bool | None = None


@dataclass
class Result:
    """The diagnosis of one run."""

    verdict: str
    summary: str
    steps: int
    step_clock: str
    seconds: float
    peak_bytes: int
    bytes_per_step: int
    floor_bytes_per_step: int | None
    findings: list[Finding]
    ledger: dict[str, int]
    forecast: Forecast
    ending: Ending
    phases: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    worker: str | None = None
    devices: dict[str, Json] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)

    def to_dict(self) -> Json:
        return {"schema": SCHEMA, "type": "run", **asdict(self)}
