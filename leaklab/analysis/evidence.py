"""A recording's measurements, laid along the steps in the forms that the rules ask for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from leaklab.analysis import holders
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.analysis.source import Code
from leaklab.recording.lines import Record
from leaklab.recording.reader import Recording


@dataclass
class Group:
    """Objects of one kind from one line."""

    record: Record
    made: Series
    alive: Series
    bytes: Series


class Evidence:
    def __init__(self, recording: Recording, timeline: Timeline, levelled: bool = False) -> None:
        self.recording, self.timeline = recording, timeline
        self.code = Code(recording.sources)
        self.points = timeline.stepped
        self.first = self.points[0].step if self.points else 0
        self.end = self.points[-1].step if self.points else 0
        growth = timeline.growth
        if levelled:
            growth = replace(growth, shape="levelled", onset=0.0)
        elif growth.shape in ("flat", "levelled"):
            growth = holders.trend_below_the_noise(self.censuses, growth, self.end) or growth
        self.growth, self.ongoing = growth, growth.shape in ("growing", "slowing")
        # Owners are compared over the steps from `start` to `end`, in which live bytes gained `gain`.
        self.start = growth.start if growth.growing else self.first
        self.span = max(self.end - self.start, 1)
        self.gain = growth.rate * self.span if growth.growing else max(growth.rise, 0.0)

    def series(self, value: Callable[[Point], float]) -> Series:
        return Series((point.step, value(point)) for point in self.points)

    def gain_of(self, series: Series) -> float:
        if self.growth.growing:
            return series.gain(self.start, self.end)
        return series.at(self.end) - series.at(self.start)

    def multiplies(self, count: Series, least: int = 3) -> bool:
        """Whether a count rose again and again, and not just once while the program set itself up."""
        return self.gain_of(count) >= least - 0.5 and count.rises(self.start) >= min(least, 3)

    def groups(self, *kinds: str) -> list[Group]:
        return [group for group in self._groups if group.record["kind"] in kinds]

    @cached_property
    def _groups(self) -> list[Group]:
        wanted = {id(point) for point in self.points}
        latest: dict[str, list[int]] = {}
        readings: dict[str, list[tuple[int, list[int]]]] = defaultdict(list)
        records = self.recording.latest("group")
        for point in self.timeline.points:
            latest.update(point.sample.get("groups", {}))
            if id(point) in wanted:
                for key in records:
                    readings[key].append((point.step, latest.get(key, [0, 0, 0])))
        return [
            Group(record, *(Series((step, counts[i]) for step, counts in readings[key]) for i in range(3)))
            for key, record in records.items()
        ]

    @cached_property
    def censuses(self) -> list[tuple[int, Record]]:
        return self.timeline.censuses(self.recording)

    def freed(self, experiment: str, target: object = None) -> int | None:
        runs = [e for e in self.recording.all("experiment") if e["name"] == experiment and e["target"] == target]
        return max(e["freed"] for e in runs) if runs else None

    def garbage_freed(self) -> tuple[int | None, str]:
        """What a collection gave back, or would have where the program had switched it off, and which it was."""
        if (freed := self.freed("collect")) is not None:
            return freed, "A garbage collection gave back"
        return self.freed("weigh-garbage"), "The collector is off. By their reference counts, a collection would free"

    @cached_property
    def windows(self) -> list[Record]:
        """Those from the time of the growth, if there are any."""
        windows = self.recording.all("window")
        return [w for w in windows if self.timeline.step_at(w["t"]) >= self.growth.onset] or windows

    @cached_property
    def clocks(self) -> dict[str, Record]:
        return self.recording.latest("clock")

    @property
    def step_site(self) -> list | None:
        return self.timeline.clocks[0].get("site") if self.timeline.clocks else None
