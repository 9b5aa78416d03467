"""How the groups of objects that one line makes, such as traces or threads, changed between two steps."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from leaklab.analysis.diff.delta import Delta
from leaklab.analysis.diff.interval import Interval
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.recording import records
from leaklab.recording.contents import latest

KINDS_OF_TRACES = ("functions", "traces")  # A function's first trace, and its later ones.
_KINDS_OF_GRAPHS = (*KINDS_OF_TRACES, "ops")


@dataclass
class GroupChange:
    """What happened to one group, or to the two groups of one function."""

    group: records.Group
    made: int
    alive: Delta
    bytes: Delta
    traces: list[records.Trace]  # Those made between the two steps, oldest first.

    @property
    def is_of_graphs(self) -> bool:
        return self.group.kind in _KINDS_OF_GRAPHS


def group_changes(interval: Interval) -> list[GroupChange]:
    """Return the groups that changed, first the one that gained the most bytes."""
    run = interval.run
    counts_before = _counts_at(run.timeline, interval.first)
    counts_after = _counts_at(run.timeline, interval.second)
    traces = _traces_by_group(interval)
    changes = []
    for groups in _shown_as_one(latest(run.recording.groups)):
        before = _total(groups, counts_before)
        after = _total(groups, counts_after)
        new_traces = [trace for group in groups for trace in traces[group.id]]
        change = GroupChange(
            group=groups[-1],
            made=max(after.made - before.made, len(new_traces)),
            alive=Delta(before.alive, after.alive),
            bytes=Delta(before.bytes, after.bytes),
            traces=sorted(new_traces, key=lambda trace: trace.t),
        )
        # Making a graph is costly even if it is dropped again.
        if change.alive.by or change.traces or (change.made and change.is_of_graphs):
            changes.append(change)
    return sorted(changes, key=lambda change: (-change.bytes.by, -change.made))


def _shown_as_one(groups: list[records.Group]) -> list[list[records.Group]]:
    """Put the group of a function's first trace with that of its later ones. Any other stands alone."""
    together: dict[object, list[records.Group]] = defaultdict(list)
    for group in groups:
        if group.kind in KINDS_OF_TRACES:
            together[group.name, group.site].append(group)
        else:
            together[group.id].append(group)
    return list(together.values())


def _traces_by_group(interval: Interval) -> defaultdict[int, list[records.Trace]]:
    traces = defaultdict(list)
    for trace in interval.run.recording.traces:
        if interval.first.t < trace.t <= interval.second.t:
            traces[trace.group].append(trace)
    return traces


def _counts_at(timeline: Timeline, until: Point) -> dict[int, records.GroupCounts]:
    """Return every group's counts at a point. Its own sample leaves out those that have not changed."""
    counts: dict[int, records.GroupCounts] = {}
    for point in timeline.points:
        counts.update(point.sample.groups)
        if point is until:
            break
    return counts


def _total(groups: list[records.Group], counts: dict[int, records.GroupCounts]) -> records.GroupCounts:
    known = [counts[group.id] for group in groups if group.id in counts]
    return records.GroupCounts(
        made=sum(each.made for each in known),
        alive=sum(each.alive for each in known),
        bytes=sum(each.bytes for each in known),
    )
