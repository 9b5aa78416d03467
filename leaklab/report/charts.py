"""Decides what the charts show. `drawing` turns them into pictures."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.model.result import Result
from leaklab.model.units import MB
from leaklab.recording.contents import Recording, latest
from leaklab.report.wording import owner_name

# Mid tones, which can be read on white and on black.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#3b82d6", "#e8892b", "#2fa37c", "#d9534f", "#9a6fd6", "#8b929c"
PINK, CYAN, BROWN, OLIVE, YELLOW = "#d96aa7", "#31aec4", "#a8794f", "#9aa832", "#d9b92b"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, PINK, CYAN, BROWN, OLIVE, RED)
# Owners share a colour only if they seldom grow together. What no code of the user's holds is pale.
_OWNERS = {
    **{"tensors": BLUE, "arrays": CYAN, "python_objects": YELLOW, "graphs": PURPLE, "datasets": ORANGE},
    **{"native": BROWN, "models": PINK, "iterators": GREEN, "tapes": GREEN, "kernels": OLIVE, "threads": PINK},
    **{"children": RED, "garbage": OLIVE, "kept_by_allocator": "#b4bfd1", "first_touched": "#b9a58f"},
    **{"not_resident": "#c9b4b4", "mapped_files": "#b3a9c9"},
}
_PHASES = {
    "setup": ("set-up", GREY),
    "train": ("training", BLUE),
    "eval": ("evaluation", GREEN),
    "predict": ("prediction", PURPLE),
    "checkpoint": ("checkpoint", ORANGE),
}
_HELD_BY_NO_CODE = ("kept_by_allocator", "first_touched", "not_resident", "mapped_files", "unexplained")
_MOST_POINTS = 300
_MOST_MARKS = 150


@dataclass
class Series:
    """`style` is line, dashed, stack (piled on the other stacks), band (from `low` to `y`), marks or spans."""

    label: str
    colour: str
    style: str
    x: Sequence[float]
    y: Sequence[float] = ()  # For spans, where each one ends.
    low: Sequence[float] = ()


@dataclass
class Chart:
    title: str
    axis: str  # "step" or "time".
    series: list[Series] = field(default_factory=list)
    picked: Sequence[float] = ()
    least_height: float = 4 * MB  # Noise should look flat.


def owner_colour(owner: str) -> str:
    return _OWNERS.get(owner, GREY)


def of_run(run: Diagnosis, picked: Sequence[int] = ()) -> list[Chart]:
    recording, timeline, result = run.unmasked_recording, run.timeline, run.result
    if len(timeline.points) < 2:
        return []
    by_step = _Axis(timeline, bool(timeline.clocks))
    # Set-up and evaluation take time but no steps, so the peaks are shown against time unless a Lab sets the pace.
    by_time = by_step if recording.header.mode == "lab" else _Axis(timeline, False)
    growth = _growth(run, by_step, picked)
    resident = _resident(recording, timeline, result, by_time, picked)
    if result.verdict in ("steady", "spike", "stall"):  # What is left is the allocator's noise.
        growth.least_height = max(growth.least_height, 0.1 * timeline.points[-1].rss)
    peaks_first = result.verdict in ("spike", "stall") and not picked  # In a Lab, the charts keep their places.
    charts = [resident, growth] if peaks_first else [growth, resident]
    return [*charts, *filter(None, [_devices(timeline, by_time, picked)])]


def overlay(runs: Sequence[tuple[str, Diagnosis]], colours: Sequence[str]) -> list[Chart]:
    """Several runs on the same axes."""
    stepped = all(run.timeline.clocks for _, run in runs)
    growth = Chart("Growth of memory in use", "step" if stepped else "time")
    shared = any(run.shares_its_process for _, run in runs)
    peaks = Chart(f"Peak resident memory{', above the start' if shared else ''}", growth.axis, least_height=40 * MB)
    for (label, run), colour in zip(runs, colours, strict=False):
        timeline, start = run.timeline, run.timeline.points[0].rss if shared and run.timeline.points else 0
        axis = _Axis(timeline, stepped)
        if points := _thinned(timeline.stepped):
            used = [point.live + point.sample.children for point in points]
            growth.series.append(Series(label, colour, "line", axis.of(points), [n - used[0] for n in used]))
        if timeline.points:
            points, tops = _highest(timeline.points, lambda point: point.peak)
            peaks.series.append(Series(label, colour, "line", axis.of(points), [top - start for top in tops]))
    rise = max((max(series.y) - series.y[0] for series in peaks.series), default=0)
    growth.least_height = max(growth.least_height, 0.05 * rise)
    return [chart for chart in (growth, peaks) if chart.series]


class _Axis:
    def __init__(self, timeline: Timeline, by_step: bool) -> None:
        self.name = "step" if by_step else "time"
        knots = [*timeline.points[:1], *timeline.stepped]
        self._times, self._steps = [point.t for point in knots], [point.step for point in knots]

    def at(self, times: Sequence[float]) -> list[float]:
        return list(np.interp(times, self._times, self._steps) if self.name == "step" and times else times)

    def of(self, points: Sequence[Point]) -> list[float]:
        return self.at([point.t for point in points])

    def of_steps(self, steps: Sequence[int]) -> list[float]:
        return list(steps if self.name == "step" else np.interp(steps, self._steps, self._times))


def _growth(run: Diagnosis, axis: _Axis, picked: Sequence[int]) -> Chart:
    recording, timeline = run.unmasked_recording, run.timeline
    points = _thinned(timeline.stepped if len(timeline.stepped) > 1 else timeline.points)
    position = {id(point): index for index, point in enumerate(timeline.points)}
    growth = {
        owner: [values[position[id(point)]] for point in points]
        for owner, values in run.ledger.over_time.items()
        if owner != "leaklab"
    }
    reach = {owner: max(map(abs, values)) for owner, values in growth.items()}
    least = max(0.04 * max(reach.values(), default=0), 0.2 * MB)
    # The largest that the program's code holds lies on the axis, where its slope can be read.
    owners = sorted((o for o in growth if reach[o] >= least), key=lambda o: (o in _HELD_BY_NO_CODE, -growth[o][-1]))
    x = axis.of(points)
    series = [Series(owner_name(owner), owner_colour(owner), "stack", x, growth[owner]) for owner in owners]
    series = series or [Series("no growth", GREY, "line", x, [0] * len(x))]
    marks = [*_traces(recording, timeline, axis), *_phases(timeline, axis)]
    return Chart("Growth by owner", axis.name, series + marks, axis.of_steps(picked))


def _resident(recording: Recording, timeline: Timeline, result: Result, axis: _Axis, picked: Sequence[int]) -> Chart:
    points, peaks = _highest(timeline.points, lambda point: point.peak)
    x, resident = axis.of(points), [point.rss for point in points]
    series = [Series("resident", BLUE, "line", x, resident), Series("peaks", BLUE, "band", x, peaks, resident)]
    forecast = result.forecast
    for label, colour, level in (("ceiling", ORANGE, forecast.plateau_bytes), ("limit", RED, forecast.limit_bytes)):
        if level and level < 3 * max(peaks):  # Any higher would flatten the curve.
            series.append(Series(label, colour, "dashed", [x[0], x[-1]], [level, level]))
    if stalls := _thinned(recording.stalls, _MOST_MARKS):
        starts, ends = ([stall.t - back * stall.idle for stall in stalls] for back in (1, 0))
        series.append(Series("stall", RED, "spans", axis.at(starts), axis.at(ends)))
    return Chart("Resident memory", axis.name, series + _phases(timeline, axis), axis.of_steps(picked), 40 * MB)


def _devices(timeline: Timeline, axis: _Axis, picked: Sequence[int]) -> Chart | None:
    names = sorted({name for point in timeline.points for name in point.sample.devices if "CPU" not in name})
    series = []
    for name, colour in zip(names, PALETTE, strict=False):
        series += _device(name, colour, [p for p in timeline.points if name in p.sample.devices], axis)
    if not series:
        return None
    return Chart("Device memory, with peaks", axis.name, series + _phases(timeline, axis), axis.of_steps(picked))


def _device(name: str, colour: str, points: list[Point], axis: _Axis) -> list[Series]:
    points, peaks = _highest(points, lambda point: point.sample.devices[name][1])
    x, current = axis.of(points), [point.sample.devices[name][0] for point in points]
    return [Series(name, colour, "line", x, current), Series("", colour, "band", x, peaks, current)]


def _traces(recording: Recording, timeline: Timeline, axis: _Axis) -> list[Series]:
    """From the counters, since trace records become sparse where there are many."""
    keys = [group.id for group in latest(recording.groups) if group.kind in ("traces", "functions")]
    marked, seen, groups = [], 0, {}
    for point in timeline.points:
        groups.update(point.sample.groups)
        if (made := sum(groups[key][0] for key in keys if key in groups)) > seen:
            marked.append(point)
            seen = made
    return [Series("graph traces", RED, "marks", axis.of(_thinned(marked, _MOST_MARKS)))] if marked else []


def _phases(timeline: Timeline, axis: _Axis) -> list[Series]:
    """Every phase but the one that the steps belong to."""
    main = timeline.phase_of.get(timeline.clocks[0].id) if timeline.clocks else None
    x = axis.of(timeline.points)
    closest = (x[-1] - x[0]) / _MOST_POINTS
    running = [point.phases for point in timeline.points]
    for index in reversed(range(len(running) - 1)):  # A long call is counted only when it ends.
        running[index] = running[index] or running[index + 1]
    series = []
    for phase, (label, colour) in _PHASES.items():
        starts: list[float] = []
        ends: list[float] = []
        for index, phases in enumerate(running[1:] if phase != main else []):
            if phase not in phases:
                continue
            if ends and x[index] - ends[-1] <= closest:
                ends[-1] = x[index + 1]
            else:
                starts.append(x[index])
                ends.append(x[index + 1])
        if starts and (phase != "setup" or axis.name == "time"):
            series.append(Series(label, colour, "spans", starts, ends))
    return series


def _thinned(items: list, most: int = _MOST_POINTS) -> list:
    if len(items) <= most:
        return items
    return [items[index] for index in np.linspace(0, len(items) - 1, most).round().astype(int)]


def _highest(points: list[Point], peak: Callable[[Point], float]) -> tuple[list[Point], list[float]]:
    """Fewer points, each with the highest peak of those that it stands for."""
    kept = _thinned(points)
    times, tops = [point.t for point in kept], [peak(point) for point in kept]
    for point in points:
        index = bisect.bisect_left(times, point.t)
        tops[index] = max(tops[index], peak(point))
    return kept, tops
