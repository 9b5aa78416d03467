"""What the job tells its parent through the status file. The watcher's launcher writes it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from leaklab.recording import records
from leaklab.system.job_status import Status

# A job has no state while it runs, and is `finishing` during its last census. After that it has
# `ended` or `stalled`, or it is `stopped` by --steps and then `unwound`.
JobState = Literal["finishing", "ended", "stalled", "stopped", "unwound"]


class JobThread(NamedTuple):
    ident: int  # As Python knows it.
    native_id: int | None  # As the kernel knows it.
    name: str


@dataclass(frozen=True)
class ReportedStatus:
    """The job's latest word. Times are in seconds since the run began."""

    state: JobState | None = None
    ending: records.End | None = None  # How the program ended, as the job saw it.
    failure: str | None = None  # Why it can record no more.
    origin: float | None = None  # What `perf_counter` showed when the run began.
    beat: float | None = None  # When the watcher's thread last ran.
    resident: int = 0  # Bytes, with those of its children.
    has_stepped: bool = False
    patience: float = 0.0  # The seconds without a step that count as a stall.
    stalled_at: float | None = None  # When it last found a stall itself.
    stall_is_outside: bool = False  # That stall may only be a wait for its input.
    watcher: JobThread | None = None
    threads: list[JobThread] = field(default_factory=list)  # The program's own.
    dumps_stacks: bool = False  # It answers the signal that asks for its stacks.
    stacks_descriptor: int | None = None  # Where it writes them.


def read_status(status: Status) -> ReportedStatus:
    fields = status.read()
    ending = None
    if "ending" in fields:
        ending = records.End(**fields["ending"])
    watcher = None
    if fields.get("watcher"):
        watcher = JobThread(*fields["watcher"])
    return ReportedStatus(
        state=fields["state"],
        ending=ending,
        failure=fields.get("failure"),
        origin=fields.get("origin"),
        beat=fields.get("beat"),
        resident=fields.get("rss", 0),
        has_stepped=fields.get("stepped", False),
        patience=fields.get("patience", 0.0),
        stalled_at=fields.get("stalls"),
        stall_is_outside=bool(fields.get("stall_is_outside")),
        watcher=watcher,
        threads=[JobThread(*thread) for thread in fields.get("threads", ())],
        dumps_stacks=bool(fields.get("answers")),
        stacks_descriptor=fields.get("stacks"),
    )
