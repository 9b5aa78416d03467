"""Turns samples and clocks into one axis of steps."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from functools import cached_property

from leaklab.analysis.ending import before_teardown
from leaklab.analysis.series import trend
from leaklab.model.result import place
from leaklab.recording.lines import Record, live_bytes
from leaklab.recording.reader import Recording

_FEW_TICKS = 8


@dataclass
class Point:
    """One sample, placed on the axis of steps."""

    t: float
    step: int
    rss: int  # With the private memory of child processes.
    peak: int  # The highest `rss` since the point before.
    live: int  # Bytes in use in this process, without what allocators merely keep.
    between_steps: bool
    phases: tuple[str, ...]  # What ran since the point before: setup, train, eval, predict, checkpoint.
    sample: Record = field(repr=False)


@dataclass
class Timeline:
    points: list[Point]
    clocks: list[Record]  # Those that count as steps, the main one first. Empty when slices of time stand in.
    phase_of: dict[str, str]  # Clock id to phase.
    counts: dict[str, int]  # Clock id to its last count.

    @classmethod
    def of(cls, recording: Recording) -> Timeline:
        samples = sorted((s for s in recording.all("sample") if "rss" in s), key=lambda sample: sample["t"])
        if "slow allocator" in recording.latest("note"):
            samples = _with_enough_readings(samples)
        activity = _activity(samples, recording.latest("clock"))
        imported = max(
            (record["t"] for kind in ("importing", "environment") for record in recording.all(kind)), default=0
        )
        if not activity:
            return _sliced(before_teardown(recording, samples), imported)
        timeline = _stepped(samples, activity, _step_clocks(activity))
        # A program can train in peace and then leak in a loop of predictions. A loop before it is loading, not leaking.
        others = [clock for clock in activity if clock.count >= 3 * _FEW_TICKS]
        others = [clock for clock in others if all(clock.first >= used.last for used in _step_clocks(activity))]
        if others:
            other = _stepped(samples, activity, _step_clocks(others))
            if other.growth.growing and other.growth.rise > (timeline.growth.rise if timeline.growth.growing else 0):
                return other
        return timeline if timeline.steps >= 3 or len(samples) < 60 else _sliced(samples, imported, activity)

    @property
    def unit(self) -> str:
        return "step" if self.clocks else "time slice"

    @property
    def steps(self) -> int:
        return self.points[-1].step if self.points else 0

    @property
    def clock_text(self) -> str:
        if not self.clocks:
            began = max((point.t for point in self.points if not point.step), default=0)
            span = (self.points[-1].t - began) / max(self.steps, 1) if self.points else 0
            return f"slices of {span:.2g} s, since no steps were found"
        clock = self.clocks[0]
        where = f" at {place(*clock['site'])}" if clock.get("site") else ""
        return f"{clock['name']}{where}{' (count estimated)' if clock.get('estimated') else ''}"

    @property
    def steps_an_hour(self) -> float:
        """After warm-up. Slices of time differ from run to run, so rates in them compare only by the hour."""
        later = self.stepped[len(self.stepped) // 4 :]
        seconds = later[-1].t - later[0].t if later else 0
        return 3600 * (later[-1].step - later[0].step) / seconds if seconds > 0 else 0.0

    @cached_property
    def stepped(self) -> list[Point]:
        """The points that can be compared with each other: one a step at most, taken at the same place in it."""
        running = [point for point in self.points if point.step > 0 and not point.sample.get("stale")]
        aligned = [point for point in running if point.between_steps]
        chosen = aligned if len(aligned) >= min(_FEW_TICKS, self.steps) else running
        return _before_release(list({point.step: point for point in reversed(chosen)}.values())[::-1])

    @cached_property
    def growth(self) -> trend.Trend:
        """The trend of live bytes, those of child processes included."""
        series = [(point.step, point.live + point.sample.get("children", 0)) for point in self.stepped]
        aligned = self.clocks and self.clocks[0]["kind"] != "loop"
        return trend.fit(series if aligned else trend.lower_envelope(series))

    @cached_property
    def _times(self) -> list[float]:
        return [point.t for point in self.points]

    def point_at(self, t: float) -> Point:
        """The last point at or before `t`, or the first of all."""
        return self.points[max(bisect.bisect_right(self._times, t) - 1, 0)]

    def censuses(self, recording: Recording) -> list[tuple[int, Record]]:
        """Those of the main process, each with its step. Those from before any step was found show only the set-up."""
        own = [census for census in recording.all("census") if "pid" not in census]
        return [(self.step_at(census["t"]), census) for census in own if not (self.clocks and census.get("stepless"))]

    def step_at(self, t: float) -> int:
        return self.point_at(t).step if self.points else 0


@dataclass
class _Activity:
    key: str
    clock: Record
    count: int = 0
    first: float = 0.0
    last: float = 0.0
    samples_taken: int = 0
    intervals: set[int] = field(default_factory=set)

    def apart_from(self, other: _Activity) -> bool:
        return self.first >= other.last or other.first >= self.last


def _with_enough_readings(samples: list[Record]) -> list[Record]:
    """A slow allocator is asked seldom. If the later half of the run has too few readings, resident memory is used."""
    # Readings from a long set-up say nothing about the steps.
    began = next((sample["t"] for sample in samples if "at" in sample), 0.0)
    later = [sample for sample in samples if sample["t"] > (began + samples[-1]["t"]) / 2]
    if sum(not sample.get("stale") for sample in later) >= _FEW_TICKS:
        return samples
    dropped = ("malloc_used", "malloc_free", "stale")
    return [{name: value for name, value in sample.items() if name not in dropped} for sample in samples]


def _before_release(points: list[Point]) -> list[Point]:
    """A pipeline reads ahead of the loop, so it can run out and free what it held while the last steps still run."""
    if len(points) < 2 * _FEW_TICKS:
        return points
    earlier = [point for point in points if point.step < 0.98 * points[-1].step]
    if not earlier:
        return points
    halfway = (earlier[0].live + earlier[-1].live) / 2
    if earlier[-1].live < max(point.live for point in earlier) - 0.1 * (earlier[-1].live - earlier[0].live):
        return points  # It was not at its highest, so a fall is nothing new.
    kept = len(points)
    while kept > len(earlier) and points[kept - 1].live < halfway - trend.SMALLEST_RISE:
        kept -= 1
    return points[:kept]


def _activity(samples: list[Record], clocks: dict[str, Record]) -> list[_Activity]:
    found: dict[str, _Activity] = {}
    for index, sample in enumerate(samples):
        for key, count in sample.get("clocks", {}).items():
            if key in clocks and count > (found[key].count if key in found else 0):
                entry = found.setdefault(key, _Activity(key, clocks[key], first=sample["t"]))
                entry.count, entry.last = count, sample["t"]
                entry.intervals.add(index)
        if (key := str(sample.get("at"))) in found:
            found[key].samples_taken += 1
    return list(found.values())


def _step_clocks(activity: list[_Activity]) -> list[_Activity]:
    """The clock that best stands for a step, and its like that ran before or after it, as a second `fit` does."""
    enough = min(_FEW_TICKS, max(entry.count for entry in activity) / 5)
    eligible = [entry for entry in activity if entry.count >= enough or entry.clock["kind"] == "marked"]
    rank = max(entry.clock["rank"] for entry in eligible)
    peers = sorted((entry for entry in activity if entry.clock["rank"] == rank), key=lambda entry: -entry.count)
    if (
        peers[0].clock["kind"] == "loop"
    ):  # Plain loops have nothing in common, so the one that ran longest stands alone.
        longest = max(peer.last - peer.first for peer in peers)
        return [next(peer for peer in peers if peer.last - peer.first >= 0.6 * longest)]
    chosen = [max((p for p in peers if p.count >= 0.6 * peers[0].count), key=lambda entry: entry.samples_taken)]
    for peer in peers:
        if peer.count >= _FEW_TICKS and all(peer is not used and peer.apart_from(used) for used in chosen):
            chosen.append(peer)
    return chosen


def _phases(activity: list[_Activity], chosen: list[_Activity]) -> dict[str, str]:
    stepping = set().union(*(entry.intervals for entry in chosen))
    steps = sum(entry.count for entry in chosen)
    main = chosen[0].clock.get("phase") or "step"
    start = min(entry.first for entry in chosen)
    phases = {}
    for entry in activity:
        in_most_steps = entry.count >= 0.8 * steps and len(entry.intervals & stepping) >= 0.7 * len(stepping)
        if entry in chosen or in_most_steps:
            phases[entry.key] = main
        elif entry.clock.get("phase"):
            phases[entry.key] = entry.clock["phase"]
        elif entry.last <= start:
            phases[entry.key] = "setup"
        else:
            runs_model = entry.clock["kind"] in ("function", "session") and not entry.clock.get("bookkeeping")
            # Beside Keras's own word on the phase, the calls that it makes at the same line add nothing.
            told = any(o.clock["kind"] == "keras" and o.clock["site"] == entry.clock["site"] for o in activity)
            phases[entry.key] = "eval" if runs_model and main == "train" and not told else main
    return phases


def _stepped(samples: list[Record], activity: list[_Activity], chosen: list[_Activity]) -> Timeline:
    phase_of = _phases(activity, chosen)
    keys = {entry.key for entry in chosen}
    counts: dict[str, int] = {}
    points = []
    for sample in samples:
        ran = {key: n for key, n in sample.get("clocks", {}).items() if key in phase_of and n > counts.get(key, 0)}
        counts.update(ran)
        step = sum(counts.get(key, 0) for key in keys)
        phases = tuple(sorted({phase_of[key] for key in ran})) if step else ("setup",)
        points.append(_point(sample, step, str(sample.get("at")) in keys, phases))
    return Timeline(points, [entry.clock for entry in chosen], phase_of, counts)


def _sliced(samples: list[Record], start: float, activity: list[_Activity] | None = None) -> Timeline:
    """With no steps to count, a step is a second, or less in a short run. They begin when the imports are over."""
    width = min(1.0, (samples[-1]["t"] - start) / 100) if samples and samples[-1]["t"] > start else 1.0
    points = [_point(sample, max(int((sample["t"] - start) / width), 0), False, ()) for sample in samples]
    return Timeline(points, [], {}, {entry.key: entry.count for entry in activity or []})


def _point(sample: Record, step: int, between_steps: bool, phases: tuple[str, ...]) -> Point:
    children = sample.get("children", 0)
    peak = max(sample.get("peak", 0), sample["rss"]) + children
    return Point(sample["t"], step, sample["rss"] + children, peak, live_bytes(sample), between_steps, phases, sample)
