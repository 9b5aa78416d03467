"""Prepares a recording's samples for the timeline."""

from __future__ import annotations

from dataclasses import replace

from leaklab.analysis import thresholds
from leaklab.recording.contents import Recording
from leaklab.recording.records import Sample


def in_order(recording: Recording) -> list[Sample]:
    """Return the samples by time. Where a slow allocator was asked too seldom, its figures are left out."""
    samples = sorted(recording.samples, key=lambda sample: sample.t)
    if recording.has_note("slow allocator") and not _has_enough_readings(samples):
        return [replace(sample, malloc_used=None, malloc_free=None, stale=False) for sample in samples]
    return samples


def _has_enough_readings(samples: list[Sample]) -> bool:
    """Whether the allocator was asked often enough in the later half of the steps."""
    # Readings from a long set-up say nothing about the steps.
    began = next((sample.t for sample in samples if sample.at is not None), 0.0)
    later = [sample for sample in samples if sample.t > (began + samples[-1].t) / 2]
    return sum(not sample.stale for sample in later) >= thresholds.FEW_TICKS


def before_teardown(recording: Recording, samples: list[Sample]) -> list[Sample]:
    """Drop the last samples of a process that was seen from outside to free everything as it ended.

    That fall would make a leak look like a spike.
    """
    if not samples or not _was_seen_to_end(recording):
        return samples
    seconds = samples[-1].t
    began = seconds - min(thresholds.TEARDOWN_SECONDS, seconds * thresholds.TEARDOWN_SHARE_OF_RUN)
    first = next(index for index, sample in enumerate(samples) if sample.t >= began)
    sizes = [sample.rss + sample.children for sample in samples]
    last = len(samples) - 1
    while last > first:
        has_fallen = sizes[last] < thresholds.TORN_DOWN_SHARE * sizes[first]
        is_falling = sizes[last] < thresholds.STILL_FALLING_SHARE * sizes[last - 1]
        if not (has_fallen or is_falling):
            break
        last -= 1
    return samples[: last + 1]


def _was_seen_to_end(recording: Recording) -> bool:
    if recording.header.mode == "attach":
        return any(end.how != "running" for end in recording.ends)
    return recording.header.mode == "mprof"
