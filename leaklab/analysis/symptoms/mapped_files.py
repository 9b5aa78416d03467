"""Resident memory that files back. It rises as a mapped data set is read, and the system takes it back."""

from __future__ import annotations

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.model.units import size
from leaklab.recording import records


def bytes_of_files(evidence: Evidence, unless_known: float) -> Series:
    """Return the resident bytes that files on disk back.

    A sample counts them together with shared memory, and only a census tells the two apart. `unless_known` is the share
    to take them for where none did.
    """
    share = _share_of_files(evidence)
    if share is None:
        share = unless_known
    return evidence.series(lambda point: point.of_files) * share


def uncounted_shared_bytes(census: records.Census, evidence: Evidence) -> int | None:
    """Return the resident shared memory at a census, without the part that counts as the job's."""
    if census.shared_bytes is None or not evidence.timeline.points:
        return census.shared_bytes
    # The pool may have grown since the last sample, so the next one is asked too.
    around = [evidence.timeline.point_at(census.t), evidence.timeline.point_after(census.t)]
    return max(census.shared_bytes - max(each.sample.pinned + each.sample.pinned_spare for each in around), 0)


def note(evidence: Evidence) -> str | None:
    """Say why a large rise of such memory is no trouble."""
    of_files = bytes_of_files(evidence, unless_known=0)
    rise = of_files.values.max() - of_files.values[0]
    if rise < thresholds.LARGE_GROWTH:
        return None
    return (
        f"Resident memory rose by {size(rise)} in pages of mapped files, as it does while a memory-mapped data set is "
        "read. That is no leak: the system drops such pages when memory runs short, and reads them again from disk."
    )


def _share_of_files(evidence: Evidence) -> float | None:
    """Return how much of the rise in memory that is not the process's own was in files on disk."""
    told = [census for _, census in evidence.censuses if census.file_bytes is not None]
    files = [census.file_bytes or 0 for census in told]
    shared = [uncounted_shared_bytes(census, evidence) or 0 for census in told]
    if not told:
        return None
    of_files = max(files) - files[0]
    of_shared = max(shared) - shared[0]
    if not of_shared:
        return 1.0
    return of_files / (of_files + of_shared)
