"""The largest batch or length with which a spike of the host stays under the job's limit."""

from __future__ import annotations

import math
from typing import NamedTuple

from leaklab.analysis import room, thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu.axes import axis_of
from leaklab.analysis.gpu.largest_fit import rounded_down
from leaklab.analysis.peak.split import Scaling
from leaklab.analysis.symptoms.spikes import Spike
from leaklab.model.result import Ending
from leaklab.recording import records


class _Axis(NamedTuple):
    what: str
    size: int
    is_the_batch: bool


def room_of(evidence: Evidence, ending: Ending, given_limit: int | None) -> float | None:
    """Return the most resident memory that the job can have."""
    limits = [limit for limit in room.limits_of(evidence.recording, given_limit) if limit.source != "address-space"]
    rooms = [limit.bytes + limit.swap - limit.others for limit in limits]
    if ending.oom_killed and not given_limit:
        rooms.append(evidence.timeline.peak)
    return min(rooms, default=None)


def scaling_of(spike: Spike, follows: float, total: float, available: float | None) -> Scaling | None:
    """Say how a peak of `total` bytes, of which `follows` depend on the input, would change with that."""
    graph = (spike.surge.contents or records.PeakContents()).graph
    axis = _axis_of(spike, graph)
    if axis is None or axis.size < 2:
        return None
    fit = None
    need_is_known = not spike.killed_the_job or (graph is not None and not graph.partial)
    if available and need_is_known:
        margin = thresholds.FIT_MARGIN
        if spike.killed_the_job:
            margin = thresholds.UNMEASURED_FIT_MARGIN
        times = margin * max(available - (total - follows), 0) / follows
        if total <= available and not spike.killed_the_job:
            times = max(times, 1)
        if times > 1 and graph and graph.activations > follows:  # The rise left out memory that was resident already.
            times = max(times * follows / graph.activations, 1)
        fit = _size_for(times, axis, graph)
    return Scaling(axis.what, axis.size, follows, fit, available)


def _axis_of(spike: Spike, graph: records.GraphNeed | None) -> _Axis | None:
    if large := spike.large_input:
        axis = axis_of({large.name: large.shape}, [{large.name: large.usual}])
        if axis and axis.position:
            return _Axis(f"length (axis {axis.position} of `{axis.name}`)", axis.size, is_the_batch=False)
        return axis and _Axis("batch", axis.size, is_the_batch=True)
    if graph and graph.batch:
        return _Axis("batch", graph.batch, is_the_batch=True)
    # Eager code has names for all sorts of arrays. One counts only if a step has its like.
    alike = {name: shape for name, shape in spike.surge.shapes.items() if name in spike.shapes_of_a_step}
    axis = axis_of(alike or spike.surge.shapes, [spike.shapes_of_a_step])
    if axis is None or axis.usual is None:
        return None
    return _Axis("batch", axis.shape[0], is_the_batch=True)


def _size_for(times: float, axis: _Axis, graph: records.GraphNeed | None) -> int | None:
    """Return the size at which the need is so many times what it was. Where in doubt, it is the smaller."""
    is_squared = graph is not None and any((maker.shape or []).count(axis.size) > 1 for maker in graph.largest)
    if times >= 1 and (graph is None or graph.partial):  # Only a graph shows that the need grows no faster.
        return None
    if times >= 1 and (is_squared or not axis.is_the_batch):
        times = math.sqrt(times)
    return rounded_down(axis.size * times) or None
