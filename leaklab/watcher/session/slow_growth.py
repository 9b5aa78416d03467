"""Notices a container that gains too little to show in the process, so that censuses can follow it."""

from __future__ import annotations

from leaklab.recording import records

# Processor seconds that censuses may take before their budget applies. A quick loop ends before it has earned one.
_SECONDS_FOR_A_FIRST_LOOK = 0.1
_SECONDS_FOR_A_SUSPECT = 1.0
# Bytes a step. A list of losses or log lines gains less, and is not worth a census.
_LEAST_RATE_OF_VALUES = 200  # In arrays and tensors.
_LEAST_RATE = 4000  # In all.


class SlowGrowth:
    """Compares each census with the one before."""

    def __init__(self) -> None:
        self.is_suspected = False
        self._seconds_spent = 0.0
        self._last_step: int | None = None
        self._last: dict[str, records.Holder] = {}

    @property
    def affords_a_census(self) -> bool:
        if self.is_suspected:
            return self._seconds_spent < _SECONDS_FOR_A_SUSPECT
        return self._seconds_spent < _SECONDS_FOR_A_FIRST_LOOK

    def notice(self, holders: list[records.Holder], step: int, seconds: float) -> None:
        """Take in the holders of a census, which took so many processor seconds."""
        self._seconds_spent += seconds
        if self._last_step is not None:
            steps = max(step - self._last_step, 1)
            self.is_suspected = any(self._has_gained(holder, steps) for holder in holders)
        self._last_step = step
        self._last = {holder.path: holder for holder in holders}

    def _has_gained(self, holder: records.Holder, steps: int) -> bool:
        before = self._last.get(holder.path) or records.Holder(holder.path, None, holder.type, 0)
        if holder.capacity or (holder.length or 0) <= (before.length or 0):
            return False
        in_values = _bytes_of_values(holder) - _bytes_of_values(before)
        return in_values >= _LEAST_RATE_OF_VALUES * steps or holder.bytes - before.bytes >= _LEAST_RATE * steps


def _bytes_of_values(holder: records.Holder) -> int:
    return holder.parts.arrays + holder.parts.tensors
