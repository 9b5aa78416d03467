"""Memory that was allocated earlier and is only now written, so that resident memory climbs and live bytes do not."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from leaklab.analysis import holders, thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import HolderHistory
from leaklab.analysis.series import trend
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.trend import Trend
from leaklab.analysis.symptoms import mapped_files
from leaklab.model.units import size


@dataclass(frozen=True)
class FillingArrays:
    """The large arrays of one object, or one that stands alone, whose pages are being written for the first time."""

    arrays: list[HolderHistory]  # The one of which most has been written comes first.
    allocated: float
    written: Series
    rate: float  # Bytes a step, while they were being written.
    goes_on: bool

    @property
    def to_come(self) -> float:
        if not self.goes_on:
            return 0
        return max(self.allocated - self.written.last, 0)


def filling_arrays(evidence: Evidence) -> list[FillingArrays]:
    """Return those that have taken much memory since the steps began, or will."""
    by_owner = defaultdict(list)
    for holder in holders.follow(evidence.censuses).values():
        if _is_being_written(holder):
            by_owner[holder.record.parent or holder.path].append(holder)
    found = []
    for arrays in by_owner.values():
        filling = _followed(sorted(arrays, key=lambda holder: -_written(holder).added), evidence)
        least = thresholds.LARGE_GROWTH
        if filling.goes_on:
            least = thresholds.LARGE_GROWTH_IF_ONGOING
        if filling.written.added + filling.to_come >= least and _has_become_resident(filling, evidence):
            found.append(filling)
    return found


def unplaced(evidence: Evidence) -> Trend | None:
    """Return the trend of such memory as the whole process shows it, if it is large and still rises."""
    points = evidence.points
    if not points or not points[0].knows_malloc:
        return None
    of_files = mapped_files.bytes_of_files(evidence, unless_known=1)
    beyond = [point.resident - of_files.at(point.step) - point.live - point.sample.own for point in points]
    # Free memory may or may not be resident, so only what exceeds all of it is sure.
    readings = [(point.step, bytes - point.free) for point, bytes in zip(points, beyond, strict=True)]
    fitted = trend.fit(readings, thresholds.LEAST_MAPPED_RISE)
    if not fitted.growing or min(fitted.rise, beyond[-1] - beyond[0]) < thresholds.LARGE_GROWTH:
        return None
    mapped = [(point.step, point.mapped - point.live - point.free) for point in points]
    if not points[-1].sample.mapped or trend.slope(mapped) > thresholds.MAPPED_SHARE * fitted.rate:
        return None
    return fitted


def note_on(rise: Trend) -> str:
    return (
        f"{size(rise.rise)} that had been allocated earlier was written for the first time, as when a buffer fills. "
        "That ends when all of it is written, but what it belongs to and how large it is were not seen."
    )


def _written(holder: HolderHistory) -> Series:
    measured = [(step, record) for step, record in holder.sightings if record.unwritten is not None]
    return Series((step, record.parts.arrays - (record.unwritten or 0)) for step, record in measured)


def _is_being_written(holder: HolderHistory) -> bool:
    """Whether the same arrays have less and less that is unwritten. New arrays are growth of live bytes."""
    sizes = {record.parts.arrays for _, record in holder.sightings if record.unwritten is not None}
    written = _written(holder)
    return len(sizes) == 1 and written.added >= thresholds.LEAST_WRITTEN and not written.wavers()


def _followed(arrays: list[HolderHistory], evidence: Evidence) -> FillingArrays:
    allocated = sum(holder.record.parts.arrays for holder in arrays)
    written = sum(map(_written, arrays), Series())
    written = Series((step, written.at(step)) for step in _written(arrays[0]).steps)
    rate = _rate_while_written(written)
    if not _goes_on(written, allocated, rate, evidence):
        return FillingArrays(arrays, allocated, written, written.added / max(evidence.end - evidence.first, 1), False)
    written = written.continued(evidence.end, allocated)
    return FillingArrays(arrays, allocated, written, rate, goes_on=written.last < allocated)


def _rate_while_written(written: Series) -> float:
    """Return the rate over the later half of the censuses' span."""
    last = written.steps[-1]
    since = max(step for step in written.steps if step <= (written.steps[0] + last) / 2)
    return float((written.last - written.at(since)) / (last - since))


def _goes_on(written: Series, allocated: float, rate: float, evidence: Evidence) -> bool:
    """Whether the writing has not ended. Censuses are rare, so the last steps are judged by resident memory."""
    if allocated - written.last < thresholds.HUGE_PAGE or rate <= 0:
        return False
    steps = thresholds.LATEST_WRITES_SHARE * (evidence.end - evidence.first)
    if thresholds.STILL_WRITTEN_SHARE * rate * steps < thresholds.HUGE_PAGE:  # It is too slow to show in so few steps.
        return True
    resident = evidence.series(lambda point: point.anon)
    return resident.gain(evidence.end - steps, evidence.end) >= thresholds.STILL_WRITTEN_SHARE * rate * steps


def _has_become_resident(filling: FillingArrays, evidence: Evidence) -> bool:
    """Whether the process grew with it. Pages also turn into the process's own when a forked child ends."""
    resident = evidence.series(lambda point: point.anon)
    gained = resident.values.max() - resident.at(filling.written.steps[0])
    return bool(gained >= thresholds.WRITTEN_AND_RESIDENT_SHARE * filling.written.added)
