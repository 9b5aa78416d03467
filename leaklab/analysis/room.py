"""Which of a job's limits it meets first, and how much is left below that."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series import trend
from leaklab.recording import records
from leaklab.recording.contents import Recording


@dataclass(frozen=True)
class Room:
    """One limit, and the job's course toward it. For `ulimit -v` the bytes are those of address space."""

    limit: records.Limit
    taken: float  # By the job, with what a step needs.
    rate: float  # Bytes a step.
    to_come: float | None  # None where the growth has no known end.

    @property
    def is_address_space(self) -> bool:
        return self.limit.source == "address-space"

    @property
    def for_the_job(self) -> int:
        """The most that the job can have."""
        return self.limit.bytes + self.limit.swap - self.limit.others

    @property
    def left(self) -> float:
        return max(self.for_the_job - self.taken, 0)

    @property
    def is_too_small(self) -> bool:
        """Whether the growth is known to end, and only above the limit."""
        return self.to_come is not None and self.taken + self.to_come > self.for_the_job

    @property
    def steps_left(self) -> float:
        """The steps until the limit is met. Infinite if it never is."""
        if self.rate <= 0 or (self.to_come is not None and not self.is_too_small):
            return math.inf
        return self.left / self.rate


def limits_of(recording: Recording, given: int | None) -> list[records.Limit]:
    """Return the limits to forecast against. An old recording has one, and does not say where that comes from."""
    if given:
        return [records.Limit("given", given)]
    if recording.limits:
        return _without_own_files(recording.limits[-1], recording)
    if recording.header.limit:
        return [records.Limit("unknown", recording.header.limit)]
    return []


def _without_own_files(reading: records.Limits, recording: Recording) -> list[records.Limit]:
    """The system puts a job's files in tmpfs down to no process, so they were read as what others hold."""
    before = [sample for sample in recording.samples if sample.t <= reading.t]
    own = sum(sum(sample.tmpfs.values()) for sample in before[-1:])
    return [replace(limit, others=max(limit.others - own, 0)) for limit in reading.limits]


def tightest(
    limits: list[records.Limit], evidence: Evidence, rate: float, to_come: float | None, headroom: float
) -> Room | None:
    """Return the room that runs out first, or else the smallest. `rate` and `to_come` are resident bytes."""
    rooms = []
    for limit in limits:
        if not evidence.points:
            rooms.append(Room(limit, 0, 0, None))
        elif limit.source != "address-space":
            rooms.append(Room(limit, evidence.points[-1].rss + headroom, rate, to_come))
        elif mapped := evidence.points[-1].sample.mapped:
            own_rate = _rate_of_address_space(evidence, rate)
            rooms.append(Room(limit, mapped + headroom, own_rate, _in_proportion(to_come, own_rate, rate)))
    return min(rooms, key=lambda room: (room.steps_left, room.for_the_job - room.taken), default=None)


def _rate_of_address_space(evidence: Evidence, resident_rate: float) -> float:
    """Return the rate of mapped bytes. They come in large pieces, so they can lag behind the bytes in use.

    Each process has this limit to itself, so what child processes gain is no part of it.
    """
    tail = [point for point in evidence.points if point.step >= evidence.start and point.sample.mapped]
    if resident_rate <= 0 or len(tail) < 2:
        return 0.0
    of_mapped = trend.slope([(point.step, point.sample.mapped or 0) for point in tail])
    of_live = trend.slope([(point.step, point.live - sum(point.sample.tmpfs.values())) for point in tail])
    return max(of_mapped, of_live)


def _in_proportion(to_come: float | None, own_rate: float, resident_rate: float) -> float | None:
    if to_come is None or resident_rate <= 0:
        return to_come
    return to_come * own_rate / resident_rate
