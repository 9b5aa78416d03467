"""What changed between two steps: in Python objects, allocators, graph traces and pipelines."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from leaklab.analysis.diff.change import Change
from leaklab.analysis.diff.objects import HolderChange, Objects, nearest_pair, objects_between
from leaklab.analysis.diff.pipelines import Pipeline, StageChange, pipelines_between
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.recording.contents import Recording, latest

GRAPHS = ("traces", "functions", "ops")  # The kinds of group that are graphs.


@dataclass
class Allocator:
    name: str
    current: Change
    peak: int | None = None


@dataclass
class GroupChange:
    group: records.Group
    made: int
    alive: Change
    bytes: Change
    traces: list[records.Trace]


@dataclass
class Difference:
    first: Point
    second: Point
    objects: Objects
    devices: list[Allocator]  # From TensorFlow's own statistics.
    host: list[Allocator]  # What is known without them.
    groups: list[GroupChange]
    pipelines: list[Pipeline]

    @property
    def largest(self) -> int:
        """The most that any one holder, group or stage gained."""
        stages = [row for pipeline in self.pipelines for row in pipeline.stages]
        rows: list[HolderChange | GroupChange | StageChange] = [*self.objects.holders, *self.groups, *stages]
        return max((row.bytes.by for row in rows if row.bytes), default=0)

    def groups_of(self, *, graphs: bool) -> list[GroupChange]:
        return [change for change in self.groups if (change.group.kind in GRAPHS) == graphs]


def between(recording: Recording, timeline: Timeline, one: int, other: int) -> Difference:
    """The difference from the earlier of two steps to the later, each moved to the nearest that was sampled."""
    first, second = (_point_near(timeline, step) for step in sorted((one, other)))
    censuses = _by_step(recording, timeline)
    return Difference(
        first,
        second,
        objects_between(recording, censuses, first, second),
        _devices(timeline, first, second),
        _host(timeline, censuses, first, second),
        _groups(recording, timeline, first, second),
        pipelines_between(recording, first, second),
    )


def telling_steps(recording: Recording, timeline: Timeline) -> tuple[int, int]:
    """Two steps that show the run's growth without its warm-up. The first has a census, if any has."""
    start = max(timeline.steps // 10, 1) if timeline.steps > 1 else 0
    counted = [step for step in _by_step(recording, timeline) if 0 < step < timeline.steps / 2]
    return min(counted, key=lambda step: abs(step - start), default=start), timeline.steps


def _point_near(timeline: Timeline, step: int) -> Point:
    return min([timeline.points[0], *timeline.stepped], key=lambda point: abs(point.step - step))


def _by_step(recording: Recording, timeline: Timeline) -> dict[int, records.Census]:
    found: dict[int, records.Census] = {}
    for step, census in timeline.censuses(recording):
        found[step] = _merged(found.get(step, census), census)
    return dict(sorted(found.items()))


def _merged(earlier: records.Census, later: records.Census) -> records.Census:
    """Return the later of two censuses of one step, with what only the earlier one looked at."""
    only_earlier = {name: value for name, value in vars(earlier).items() if getattr(later, name) is None}
    return replace(replace(later, **only_earlier), partial=earlier.partial or later.partial)


def _devices(timeline: Timeline, first: Point, second: Point) -> list[Allocator]:
    inside = [point.sample.devices for point in _inside(timeline, first, second)]
    return [
        Allocator(
            name,
            Change(first.sample.devices.get(name, [0])[0], current),
            max(devices[name][1] for devices in inside if name in devices),
        )
        for name, (current, _) in second.sample.devices.items()
    ]


def _host(timeline: Timeline, censuses: dict[int, records.Census], first: Point, second: Point) -> list[Allocator]:
    rows = []
    with_tensors = {step: census.tensors for step, census in censuses.items() if census.tensors is not None}
    with_held = {step: census.held_tensors for step, census in censuses.items() if census.held_tensors is not None}
    if nearest_pair(list(with_tensors), first, second) == (first.step, second.step):
        old, new = (with_tensors[point.step] for point in (first, second))
        for device in sorted({*old, *new}):
            sizes = (tensors.get(device, [0, 0])[1] for tensors in (old, new))
            rows.append(Allocator(f"live tensors on {device}", Change(*sizes)))
    elif nearest_pair(list(with_held), first, second) == (first.step, second.step):
        held = Change(*(with_held[point.step] for point in (first, second)))
        rows += [Allocator("tensors that your objects hold", held)] if held.before or held.after else []
    if first.sample.malloc_used is not None and second.sample.malloc_used is not None:
        rows.append(Allocator("malloc, in use", Change(first.sample.malloc_used, second.sample.malloc_used)))
    if first.sample.malloc_free is not None and second.sample.malloc_free is not None:
        rows.append(Allocator("malloc, freed but kept", Change(first.sample.malloc_free, second.sample.malloc_free)))
    others = Change(*(point.sample.own for point in (first, second)))
    if abs(others.by) >= MB:
        rows.append(Allocator("in use by leaklab and other cells", others))
    peak = max(point.peak for point in _inside(timeline, first, second))
    return [*rows, Allocator("resident memory", Change(first.rss, second.rss), peak)]


def _inside(timeline: Timeline, first: Point, second: Point) -> list[Point]:
    return [point for point in timeline.points if first.t < point.t < second.t] + [second]


def _groups(recording: Recording, timeline: Timeline, first: Point, second: Point) -> list[GroupChange]:
    traces = defaultdict(list)
    for trace in recording.traces:
        if first.t < trace.t <= second.t:
            traces[trace.group].append(trace)
    # A function's first trace is recorded in one group and its later ones in another, and they are shown as one.
    alike: dict[object, list[records.Group]] = defaultdict(list)
    for group in latest(recording.groups):
        alike[repr((group.name, group.site)) if group.kind in ("functions", "traces") else group.id].append(group)
    readings = [_group_counts(timeline, point) for point in (first, second)]
    changes = []
    for groups in alike.values():
        keys, group = [group.id for group in groups], groups[-1]
        made, alive, size = (
            Change(*(sum(counts[key][index] or 0 for key in keys if key in counts) for counts in readings))
            for index in range(3)
        )
        new = sorted((trace for key in keys for trace in traces[key]), key=lambda trace: trace.t)
        if alive.by or new or (made.by > 0 and group.kind in GRAPHS):
            changes.append(GroupChange(group, max(made.by, len(new)), alive, size, new))
    return sorted(changes, key=lambda change: (-change.bytes.by, -change.made))


def _group_counts(timeline: Timeline, until: Point) -> dict[int, records.GroupCounts]:
    """A sample leaves out the groups that have not changed for a while."""
    counts: dict[int, records.GroupCounts] = {}
    for point in timeline.points:
        counts.update(point.sample.groups)
        if point is until:
            break
    return counts
