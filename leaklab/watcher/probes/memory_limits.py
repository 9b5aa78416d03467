"""Keeps the recording's limits current: neighbours come and go, and a program can set a limit itself."""

from __future__ import annotations

from collections.abc import Mapping

from leaklab.recording import records
from leaklab.system.limits import limits_of
from leaklab.watcher.core.timed_writer import TimedWriter

_SECONDS_BETWEEN_READINGS = 15.0  # Each opens a dozen files.
_CHANGE_WORTH_A_RECORD = 0.01  # Share of the limit.


class MemoryLimits:
    """Records the limits of a process whose environment is `variables`. One that was `given` stands for them all."""

    name = records.OwnName("limits")

    def __init__(self, writer: TimedWriter, pid: int, variables: Mapping[str, str], given: int | None) -> None:
        self._writer = writer
        self._pid = pid
        self._variables = variables
        self._given = given
        self._recorded: list[records.Limit] = []
        self._due = 0.0

    def poll(self, children: int) -> None:
        """Read the limits if that is due. `children` is the private memory of the process's children."""
        if self._writer.now() >= self._due:
            self.read(children)

    def read(self, children: int) -> None:
        """Read the limits now, and record them if they have changed."""
        self._due = self._writer.now() + _SECONDS_BETWEEN_READINGS
        if self._given:
            limits = [records.Limit("given", self._given)]
        else:
            limits = limits_of(self._pid, self._variables, children)
        if len(limits) != len(self._recorded) or any(map(_differs, limits, self._recorded)):
            self._recorded = limits
            self._writer.add(records.Limits(limits))


def _differs(new: records.Limit, old: records.Limit) -> bool:
    change = abs(new.others - old.others) + abs(new.swap - old.swap)
    return new.bytes != old.bytes or change > _CHANGE_WORTH_A_RECORD * new.bytes
