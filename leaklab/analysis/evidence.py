"""A recording's measurements, laid along the steps in the forms that the rules ask for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from leaklab.analysis import experiments, holders, thresholds
from leaklab.analysis.experiments import Release
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.analysis.source import Code
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording, latest

_NOTHING_MADE = records.GroupCounts(made=0, alive=0, bytes=0)


@dataclass
class GroupHistory:
    """The objects of one kind from one line, over the steps."""

    record: records.Group
    made: Series
    alive: Series
    bytes: Series


class Evidence:
    """All that a rule may ask about a run. `levelled` treats its growth as having ended."""

    def __init__(self, recording: Recording, timeline: Timeline, levelled: bool = False) -> None:
        self.recording = recording
        self.timeline = timeline
        # By file, the installed packages that do not count as the user's code.
        self.packages = {source.file: source.package for source in recording.sources if source.package}
        texts = recording.source_texts
        self.code = Code({file: text for file, text in texts.items() if file not in self.packages})
        self.library_code = Code({file: texts[file] for file in self.packages})
        self.points = timeline.stepped
        self.first = 0  # The first step that was sampled.
        self.end = 0  # The last.
        if self.points:
            self.first = self.points[0].step
            self.end = self.points[-1].step
        self.growth = timeline.growth
        if levelled:
            self.growth = replace(self.growth, shape="levelled", onset=0.0)
        self.ongoing = self.growth.shape in ("growing", "slowing")

    @property
    def start(self) -> float:
        """The step from which claims are compared."""
        if self.growth.growing:
            return self.growth.start
        return self.first

    @property
    def span(self) -> float:
        """The number of steps from `start` to `end`."""
        return max(self.end - self.start, 1)

    @property
    def gain(self) -> float:
        """The live bytes that were gained from `start` to `end`. This is what the claims share."""
        if self.growth.growing:
            return self.growth.rate * self.span
        return max(self.growth.rise, 0.0)

    def series(self, value: Callable[[Point], float]) -> Series:
        return Series((point.step, value(point)) for point in self.points)

    def gain_of(self, series: Series) -> float:
        """Return what a series gained from `start` to `end`."""
        if self.growth.onset:
            return series.gain_from_a_knee(self.start, self.end)
        if self.growth.growing:
            return series.gain(self.start, self.end)
        return series.at(self.end) - series.at(self.start)

    def multiplies(self, count: Series, least: int = thresholds.FEWEST_RISES) -> bool:
        """Whether a count rose again and again, and not just once while the program set itself up."""
        has_gained = self.gain_of(count) >= least - 0.5  # A fitted gain is no whole number.
        return has_gained and count.rises(self.start) >= min(least, thresholds.FEWEST_RISES)

    def groups(self, *kinds: records.GroupKind) -> list[GroupHistory]:
        return [group for group in self._groups if group.record.kind in kinds]

    def multiplying(self, *kinds: records.GroupKind) -> list[GroupHistory]:
        """Return the groups of these kinds of which ever more objects are alive."""
        return [group for group in self.groups(*kinds) if self.multiplies(group.alive)]

    @cached_property
    def _groups(self) -> list[GroupHistory]:
        # A sample leaves out the groups that have not changed for a while, so their counts are carried forward.
        wanted = {id(point) for point in self.points}
        carried: dict[int, records.GroupCounts] = {}
        counts_by_step = []
        for point in self.timeline.points:
            carried.update(point.sample.groups)
            if id(point) in wanted:
                counts_by_step.append((point.step, dict(carried)))
        histories = []
        for group in latest(self.recording.groups):
            readings = [(step, counts.get(group.id, _NOTHING_MADE)) for step, counts in counts_by_step]
            made = Series((step, counts.made) for step, counts in readings)
            alive = Series((step, counts.alive) for step, counts in readings)
            held = Series((step, counts.bytes) for step, counts in readings)
            histories.append(GroupHistory(group, made, alive, held))
        return histories

    @cached_property
    def censuses(self) -> holders.Censuses:
        return self.timeline.censuses(self.recording)

    def release(self, experiment: records.ExperimentName, target: str | int | None = None) -> Release | None:
        """Return the most that an experiment gave back, or None if it was not run."""
        return experiments.release(self.recording, self.timeline, experiment, target)

    @cached_property
    def windows(self) -> list[records.Window]:
        """The windows from the time of the growth, or all if there are none."""
        every = self.recording.windows
        return [window for window in every if self.timeline.step_at(window.t) >= self.growth.onset] or every

    @property
    def window_lines(self) -> list[records.WindowLine]:
        return [line for window in self.windows for line in window.lines]

    @property
    def growing_windows(self) -> list[records.Window]:
        """The line windows in which memory grew."""
        return [window for window in self.windows if window.lines and window.growth > 0]

    @cached_property
    def clocks(self) -> dict[int | None, records.Clock]:
        """Every clock, by its id."""
        return {clock.id: clock for clock in self.recording.clocks}

    @property
    def step_site(self) -> Site | None:
        """The line that makes the steps."""
        if not self.timeline.clocks:
            return None
        return self.timeline.clocks[0].site
