"""What changed between two steps: in Python objects, allocators, graph traces and pipelines."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from leaklab.analysis.diff.change import Change
from leaklab.analysis.diff.objects import HolderChange, Objects, nearest_pair, objects_between
from leaklab.analysis.diff.pipelines import Pipeline, StageChange, pipelines_between
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.model.units import MB
from leaklab.recording.lines import Record
from leaklab.recording.reader import Recording

GRAPHS = ("traces", "functions", "ops")  # The kinds of group that are graphs.


@dataclass
class Allocator:
    name: str
    current: Change
    peak: int | None = None


@dataclass
class GroupChange:
    group: Record
    made: int
    alive: Change
    bytes: Change
    traces: list[Record]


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
        return [change for change in self.groups if (change.group["kind"] in GRAPHS) == graphs]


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


def _by_step(recording: Recording, timeline: Timeline) -> dict[int, Record]:
    found: dict[int, Record] = {}
    for step, census in timeline.censuses(recording):
        found[step] = {**found.get(step, {}), **census}
    return dict(sorted(found.items()))


def _devices(timeline: Timeline, first: Point, second: Point) -> list[Allocator]:
    inside = [point.sample.get("devices", {}) for point in _inside(timeline, first, second)]
    return [
        Allocator(
            name,
            Change(first.sample.get("devices", {}).get(name, [0])[0], current),
            max(devices[name][1] for devices in inside if name in devices),
        )
        for name, (current, _) in second.sample.get("devices", {}).items()
    ]


def _host(timeline: Timeline, censuses: dict[int, Record], first: Point, second: Point) -> list[Allocator]:
    rows = []
    if nearest_pair(censuses, "tensors", first, second) == (first.step, second.step):
        old, new = (censuses[point.step]["tensors"] for point in (first, second))
        for device in sorted({*old, *new}):
            sizes = (tensors.get(device, [0, 0])[1] for tensors in (old, new))
            rows.append(Allocator(f"live tensors on {device}", Change(*sizes)))
    elif nearest_pair(censuses, "held_tensors", first, second) == (first.step, second.step):
        held = Change(*(censuses[point.step]["held_tensors"] for point in (first, second)))
        rows += [Allocator("tensors that your objects hold", held)] if held.before or held.after else []
    for key, name in (("malloc_used", "malloc, in use"), ("malloc_free", "malloc, freed but kept")):
        if key in first.sample and key in second.sample:
            rows.append(Allocator(name, Change(first.sample[key], second.sample[key])))
    others = Change(*(point.sample.get("own", 0) for point in (first, second)))
    if abs(others.by) >= MB:
        rows.append(Allocator("in use by leaklab and other cells", others))
    peak = max(point.peak for point in _inside(timeline, first, second))
    return [*rows, Allocator("resident memory", Change(first.rss, second.rss), peak)]


def _inside(timeline: Timeline, first: Point, second: Point) -> list[Point]:
    return [point for point in timeline.points if first.t < point.t < second.t] + [second]


def _groups(recording: Recording, timeline: Timeline, first: Point, second: Point) -> list[GroupChange]:
    traces = defaultdict(list)
    for trace in recording.all("trace"):
        if first.t < trace["t"] <= second.t:
            traces[str(trace["group"])].append(trace)
    # A function's first trace is recorded in one group and its later ones in another, and they are shown as one.
    alike: dict[str, list[Record]] = defaultdict(list)
    for key, group in recording.latest("group").items():
        alike[repr((group["name"], group["site"])) if group["kind"] in ("functions", "traces") else key].append(group)
    readings = [_group_counts(timeline, point) for point in (first, second)]
    changes = []
    for groups in alike.values():
        keys, group = [str(group["id"]) for group in groups], groups[-1]
        made, alive, size = (
            Change(*(sum(counts[key][index] or 0 for key in keys if key in counts) for counts in readings))
            for index in range(3)
        )
        new = sorted((trace for key in keys for trace in traces[key]), key=lambda trace: trace["t"])
        if alive.by or new or (made.by > 0 and group["kind"] in GRAPHS):
            changes.append(GroupChange(group, max(made.by, len(new)), alive, size, new))
    return sorted(changes, key=lambda change: (-change.bytes.by, -change.made))


def _group_counts(timeline: Timeline, until: Point) -> dict[str, list[int]]:
    """A sample leaves out the groups that have not changed for a while."""
    counts: dict[str, list[int]] = {}
    for point in timeline.points:
        counts.update(point.sample.get("groups", {}))
        if point is until:
            break
    return counts
