"""Finds the times in which the process did not run at all, as after SIGSTOP or in a paused container."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from leaklab.analysis import thresholds
from leaklab.recording.records import Sample


def was_suspended(before: Sample, after: Sample) -> bool:
    """Whether no sample came for long. A long call that holds the GIL leaves such a gap too, but it computes."""
    longest = thresholds.SHORTEST_PAUSE + after.merged * thresholds.LONGEST_GAP_BETWEEN_SAMPLES
    return after.t - before.t > longest and did_not_compute(before, after)


def did_not_compute(before: Sample, after: Sample) -> bool:
    """Whether the process is known to have had next to no processor time."""
    if before.cpu is None or after.cpu is None:
        return False
    return after.cpu - before.cpu < thresholds.IDLE_SHARE_OF_A_CORE * (after.t - before.t)


def running_times(samples: Sequence[Sample], start: float) -> Iterator[float]:
    """Yield for each sample the seconds since `start`, without those in which the process was suspended."""
    suspended = 0.0
    for before, after in itertools.pairwise([*samples[:1], *samples]):
        if after.t > start and was_suspended(before, after):
            suspended += after.t - max(before.t, start)
        yield after.t - start - suspended
