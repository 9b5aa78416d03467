"""Turns samples and clocks into one axis of steps."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from functools import cached_property

from leaklab.analysis import thresholds
from leaklab.analysis.series import step_clocks, trend
from leaklab.analysis.series.envelope import lower_envelope
from leaklab.analysis.series.release import readings_before_release
from leaklab.analysis.series.samples import before_teardown, in_order
from leaklab.analysis.series.step_clocks import Ticks
from leaklab.analysis.series.suspensions import running_times
from leaklab.model.result import place
from leaklab.recording import records
from leaklab.recording.contents import Recording


@dataclass
class Point:
    """One sample, placed on the axis of steps."""

    t: float
    step: int
    rss: int  # With the private memory of child processes, and the job's files in tmpfs.
    peak: int  # The highest `rss` since the point before.
    live: int  # Bytes in use in this process, without what allocators merely keep.
    between_steps: bool
    phases: tuple[str, ...]  # What ran since the point before: setup, train, eval, predict, checkpoint.
    sample: records.Sample = field(repr=False)

    @property
    def in_use(self) -> int:
        """The live bytes, with the private memory of child processes."""
        return self.live + self.sample.children

    @property
    def anon(self) -> int:
        """The resident bytes that no file on a disk backs, or 0 where the system does not tell."""
        if self.sample.anon is None:
            return 0
        return self.sample.anon + self.sample.shared_bytes

    @property
    def resident(self) -> int:
        """`rss` without child processes, and without the pinned memory that is spare."""
        return self.rss - self.sample.children - self.sample.pinned_spare

    @property
    def of_files(self) -> int:
        """The resident bytes of mapped files, and of shared memory that is not known to be the job's."""
        sample = self.sample
        if sample.anon is None:
            return 0
        return sample.rss - sample.anon - sample.pinned - sample.pinned_spare

    @property
    def busy(self) -> int:
        """The highest live bytes that were seen inside the steps since the point before, or 0."""
        if not self.sample.busy:
            return 0
        return self.sample.busy + self.sample.shared_bytes

    @property
    def mapped(self) -> int:
        """The address space, with the job's files in tmpfs and without the pinned memory that is spare."""
        return (self.sample.mapped or 0) + sum(self.sample.tmpfs.values()) - self.sample.pinned_spare

    @property
    def knows_malloc(self) -> bool:
        """Whether the allocator told what is in use. If not, `live` is resident memory."""
        return self.sample.malloc_used is not None

    @property
    def free(self) -> int:
        """What the allocators have taken from the system and not handed out."""
        in_python = (self.sample.python_reserved or 0) - (self.sample.python_used or 0)
        return (self.sample.malloc_free or 0) + in_python + self.free_in_pool

    @property
    def free_in_pool(self) -> int:
        """The part of `free` that lies in TensorFlow's CPU pool."""
        return (self.sample.pool_reserved or 0) - (self.sample.pool_used or 0)


@dataclass
class Timeline:
    """A run's samples on its axis of steps."""

    points: list[Point]
    clocks: list[records.Clock]  # Those that count as steps, the main one first. Empty when slices of time stand in.
    phase_of: dict[int, str]  # A clock's id, to its phase.
    counts: dict[int, int]  # A clock's id, to its last count.

    @classmethod
    def of(cls, recording: Recording) -> Timeline:
        """Build the timeline on the clock that best stands for a step, or else on slices of time."""
        samples = in_order(recording)
        every = step_clocks.ticks_of(samples, recording.clocks)
        every = step_clocks.without_builders(every, samples, recording.buildings)
        set_up_ended = end_of_set_up(recording)
        candidates = [ticks for ticks in every if not ticks.clock.bookkeeping]
        if not candidates:
            return _sliced(before_teardown(recording, samples), set_up_ended, every)
        chosen = step_clocks.choose(candidates)
        timeline = _stepped(samples, every, chosen)
        if later := _later_loop_that_grows_more(timeline, samples, every, chosen):
            return later
        if timeline.steps < thresholds.FEWEST_STEPS_FOR_AN_AXIS and len(samples) >= thresholds.SAMPLES_FOR_SLICES:
            return _sliced(samples, set_up_ended, every)
        return timeline

    @property
    def unit(self) -> str:
        if self.clocks:
            return "step"
        return "time slice"

    @property
    def steps(self) -> int:
        if not self.points:
            return 0
        return self.points[-1].step

    @property
    def seconds(self) -> float:
        if not self.points:
            return 0.0
        return self.points[-1].t

    @property
    def peak(self) -> int:
        return max((point.peak for point in self.points), default=0)

    @property
    def clock_text(self) -> str:
        """What a step is, in words."""
        if not self.clocks:
            began = max((point.t for point in self.points if not point.step), default=0)
            ran = max(running_times([point.sample for point in self.points], began), default=0)
            width = ran / max(self.steps, 1)
            return f"slices of {width:.2g} s, since no steps were found"
        clock = self.clocks[0]
        text = clock.name
        if clock.kind == "loop" and clock.library and clock.site:
            text += f" at {place(*clock.library)}, called from {place(*clock.site)}"
        elif clock.site:
            text += f" at {place(*clock.site)}"
        if clock.estimated:
            text += " (count estimated)"
        return text

    @property
    def steps_an_hour(self) -> float:
        """The pace after warm-up. Slices of time differ from run to run, so rates in them compare only by the hour."""
        later = self.stepped[int(len(self.stepped) * thresholds.WARM_UP_SHARE) :]
        if not later or later[-1].t <= later[0].t:
            return 0.0
        return 3600 * (later[-1].step - later[0].step) / (later[-1].t - later[0].t)

    @cached_property
    def stepped(self) -> list[Point]:
        """The points that can be compared with each other: one a step at most, taken at the same place in it."""
        usable = [point for point in self.points if point.step > 0 and not point.sample.stale]
        aligned = [point for point in usable if point.between_steps]
        if len(aligned) >= min(thresholds.FEW_TICKS, self.steps):
            usable = aligned
        first_of_step: dict[int, Point] = {}
        for point in usable:
            first_of_step.setdefault(point.step, point)
        points = list(first_of_step.values())
        return points[: readings_before_release([(point.step, point.live) for point in points])]

    @cached_property
    def growth(self) -> trend.Trend:
        """The trend of live bytes, those of child processes included."""
        readings = [(point.step, point.in_use) for point in self.stepped]
        if self.clocks and self.clocks[0].kind != "loop":
            return trend.fit(readings)
        return trend.fit(lower_envelope(readings))  # These samples fall anywhere in a step.

    @cached_property
    def _times(self) -> list[float]:
        return [point.t for point in self.points]

    def point_at(self, t: float) -> Point:
        """Return the last point at or before `t`, or the first of all."""
        return self.points[max(bisect.bisect_right(self._times, t) - 1, 0)]

    def point_after(self, t: float) -> Point:
        """Return the first point after `t`, or the last of all."""
        return self.points[min(bisect.bisect_right(self._times, t), len(self.points) - 1)]

    def step_at(self, t: float) -> int:
        if not self.points:
            return 0
        return self.point_at(t).step

    def censuses(self, recording: Recording) -> list[tuple[int, records.Census]]:
        """Return the censuses of the main process, each with its step."""
        own = [census for census in recording.censuses if census.pid is None]
        if self.clocks:  # Those from before any step was found show only the set-up.
            own = [census for census in own if not census.stepless]
        return [(self.step_at(census.t), census) for census in own]


def end_of_set_up(recording: Recording) -> float:
    """Return when the job was last seen to import, or to build its graph."""
    times = [sign.t for sign in recording.imports] + [sign.t for sign in recording.buildings]
    return max(times + [sign.t for sign in recording.environments], default=0)


def _later_loop_that_grows_more(
    timeline: Timeline, samples: list[records.Sample], every: list[Ticks], chosen: list[Ticks]
) -> Timeline | None:
    """Return the timeline of a loop that ran after the chosen steps, if memory grows more in it.

    A program can train in peace and then leak in a loop of predictions. A loop before the steps is loading.
    """
    ended = max(used.last for used in chosen)
    later = [ticks for ticks in every if ticks.count >= thresholds.LATER_LOOP_TICKS and ticks.first >= ended]
    later = [ticks for ticks in later if not ticks.clock.bookkeeping]
    if not later:
        return None
    other = _stepped(samples, every, step_clocks.choose(later))
    rise_to_beat = 0.0
    if timeline.growth.growing:
        rise_to_beat = timeline.growth.rise
    if other.growth.growing and other.growth.rise > rise_to_beat:
        return other
    return None


def _stepped(samples: list[records.Sample], every: list[Ticks], chosen: list[Ticks]) -> Timeline:
    """Build the timeline whose steps are the ticks of the chosen clocks."""
    phase_of = step_clocks.phases_of(every, chosen)
    chosen_ids = {ticks.clock.id for ticks in chosen}
    counts: dict[int, int] = {}
    points = []
    for sample in samples:
        phases = set()
        for clock_id, count in sample.clocks.items():
            if clock_id in phase_of and count > counts.get(clock_id, 0):
                counts[clock_id] = count
                phases.add(phase_of[clock_id])
        step = sum(counts.get(clock_id, 0) for clock_id in chosen_ids)
        if not step:
            phases = {"setup"}
        points.append(_point(sample, step, sample.at in chosen_ids, tuple(sorted(phases))))
    return Timeline(points, [ticks.clock for ticks in chosen], phase_of, counts)


def _sliced(samples: list[records.Sample], start: float, every: list[Ticks]) -> Timeline:
    """Build a timeline whose steps are seconds from `start` on, or shorter slices in a short run."""
    times = list(running_times(samples, start))
    width = 1.0
    if times and times[-1] > 0:
        width = min(width, times[-1] / thresholds.FEWEST_SLICES)
    points = []
    for sample, seconds in zip(samples, times, strict=True):
        step = max(int(seconds / width), 0)
        points.append(_point(sample, step, between_steps=False, phases=()))
    return Timeline(points, [], {}, {ticks.clock.id: ticks.count for ticks in every})


def _point(sample: records.Sample, step: int, between_steps: bool, phases: tuple[str, ...]) -> Point:
    beside = sample.children + sum(sample.tmpfs.values())
    return Point(
        t=sample.t,
        step=step,
        rss=sample.rss + beside,
        peak=max(sample.peak, sample.rss) + beside,
        live=sample.live_bytes,
        between_steps=between_steps,
        phases=phases,
        sample=sample,
    )
