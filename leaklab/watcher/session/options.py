"""What the caller of a session can choose."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from leaklab.recording import records
from leaklab.recording.writer import Writer
from leaklab.system import switches
from leaklab.watcher.steps.clocks import LiveClock


@dataclass
class Options:
    """They may be changed until the session starts."""

    mode: records.Mode = "watch"
    limit: int | None = None  # The bytes that the job may use. None: ask the system.
    total_steps: int | None = None  # The length of the real job. None: read it from the loops.
    stall_after: float | None = None  # Seconds without a step. None: judge by the run's pace.
    command: list[str] = field(default_factory=list)  # For the header.
    include: tuple[str, ...] = ()  # Installed packages that count as the user's own code.
    experiments_at_end: bool = False  # `run` has them anyway.
    without: frozenset[str] = field(default_factory=switches.from_the_environment)
    unfit: frozenset[str] = frozenset()  # The switches that are off because this process cannot bear them.
    redact: bool = False
    new_writer: Callable[[str, records.Json], Writer] = Writer  # Is given the path and the header.
    serves_another: bool = False  # It is a worker or a fork, for which another process may wait.
    mailbox: str | None = None  # The path of the supervisor's, for warnings.

    on_step: Callable[[LiveClock], None] | None = None  # Not at every step: see the clock's `due_count`.
    on_stall: Callable[[bool], None] | None = None  # Told whether the job may only be waiting for its input.
    on_heartbeat: Callable[[], None] | None = None  # Twice a second, on the background thread.
    on_other_session: Callable[[], None] | None = None  # Another session wants to start, and this one may be over.
