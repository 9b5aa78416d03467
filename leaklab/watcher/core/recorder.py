"""The one object that every part of the watcher is handed."""

from __future__ import annotations

import itertools
from time import perf_counter
from typing import Callable, Iterable

from leaklab.recording import records
from leaklab.recording.redaction import Redactor
from leaklab.system import switches
from leaklab.watcher.core.groups import Groups
from leaklab.watcher.core.guard import Guard
from leaklab.watcher.core.sources import Sources
from leaklab.watcher.core.timed_writer import TimedWriter


class Recorder(TimedWriter):
    """A writer, together with the guard, the sources and the groups that write through it.

    `without` names the switches that the user has turned off.
    """

    def __init__(
        self,
        write_line: Callable[[records.Json], None],
        redactor: Redactor | None = None,
        without: Iterable[str] = (),
        now: Callable[[], float] = perf_counter,
    ) -> None:
        super().__init__(write_line, redactor, now)
        self.without = frozenset(without)
        self._ids = itertools.count(1)
        self.sources = Sources(self)
        self.groups = Groups(self, self.sources, self.new_id)
        guard = Guard(self, switches.parts_of(self.without))

        # Bound here, since a method that passed the call on would slow every hook.
        self.guard = guard.run
        self.is_on = guard.is_on
        self.switch_off = guard.switch_off
        self.leave_out = guard.leave_out
        self.site = self.sources.site
        self.groups_of = self.groups.of_kind

    def new_id(self) -> int:
        """Return a number for a clock, group, pipeline or the like. No two in a recording share one."""
        return next(self._ids)
