"""The largest batch or length that fits on a device, from the steps seen and the one that failed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from leaklab.analysis import thresholds
from leaklab.analysis.gpu.axes import Axis, counterpart
from leaklab.analysis.gpu.bfc_model import Pool
from leaklab.analysis.gpu.demand import Demand, Peaks, calibrated, from_graph, from_peaks, peak_of
from leaklab.recording.records import Device, Exhaustion, Usage

_STEP_DOWN = 1.25  # The search goes down in large steps, and up again in small ones.
_STEP_UP = 1.02
_FLOAT32_BYTES = 4

FitBasis = Literal[
    "steps",  # Earlier steps of the same code.
    "graph",  # The buffers of its graph.
    "training",  # Training steps, which need more, so that the size is a floor.
]


@dataclass
class Capacity:
    """The largest size that would fit."""

    size: int
    basis: FitBasis
    bytes_for_each: float
    needed: float  # By the step that failed, in all.
    points: int  # How many sizes were measured.


def estimate(
    failure: Exhaustion, device: Device, axis: Axis, own: list[Usage], training: list[Usage]
) -> Capacity | None:
    """Estimate what would fit. `own` are the steps of the code that failed, and `training` those of training."""
    resident = _resident(failure, axis, own or training)
    basis, peaks, demand = _best_model(failure, axis, resident, own, training)
    if demand is None:
        return None
    largest = _largest(_pool(device, resident, own + training), demand, axis.size)
    if largest is None:
        return None
    margin = thresholds.FIT_MARGIN
    if basis == "graph" and failure.phase == "train" and not _graph_explains_a_step(failure, axis, peaks, resident):
        margin = thresholds.UNMEASURED_FIT_MARGIN
    fitted_before = [size for size in peaks if size < axis.size]
    size = max([rounded_down(largest * margin), *fitted_before])
    if not size:
        return None
    return Capacity(size, basis, peak_of(demand(size)) / size, resident + peak_of(demand(axis.size)), len(peaks))


def _best_model(
    failure: Exhaustion, axis: Axis, resident: int, own: list[Usage], training: list[Usage]
) -> tuple[FitBasis, Peaks, Demand | None]:
    """Return the surest basis that there is, the peaks that were measured for it, and its demand."""
    graph = from_graph(failure, axis)
    widest: float = failure.bytes or 0
    if graph:
        widest = max(widest, *(block.size for block in graph(axis.size)))
    if failure.taping:  # A model's layers do not show what a tape and the backward pass add.
        graph = None
    peaks = _peaks(own, axis)
    if graph and len(peaks) < 2:
        return "graph", peaks, calibrated(graph, peaks, resident)
    if peaks:
        return "steps", peaks, from_peaks(peaks, resident, failure, axis, widest)
    peaks = _peaks(training, axis)
    return "training", peaks, from_peaks(peaks, resident, failure, axis, widest)


def _graph_explains_a_step(failure: Exhaustion, axis: Axis, peaks: Peaks, resident: int) -> bool:
    """Whether a measured step needed not much more than its graph shows."""
    graph = from_graph(failure, axis)
    if graph is None:
        return False
    return any(peak - resident < thresholds.GRAPH_EXPLAINS_TIMES * peak_of(graph(size)) for size, peak in peaks.items())


def _after_the_first(steps: list[Usage]) -> list[Usage]:
    """Leave out first calls, which also make variables and try out algorithms, unless there are no others."""
    return [step for step in steps if not step.first] or steps


def _resident(failure: Exhaustion, axis: Axis, steps: list[Usage]) -> int:
    """Return what stays between steps, without the input that is to shrink."""
    if steps:
        return min(step.base for step in _after_the_first(steps))
    return max((failure.base or 0) - _FLOAT32_BYTES * math.prod(axis.shape), 0)


def _pool(device: Device, resident: int, steps: list[Usage]) -> Pool:
    """Return the allocator as it was before the failed step's input was made."""
    reserved = device.limit
    if not device.at_once:
        known = [step.reserved for step in steps if step.reserved]
        enough_for_each_peak = [2 ** math.ceil(math.log2(step.peak + 1)) - 1 for step in steps]  # Regions double.
        reserved = max(known or enough_for_each_peak, default=0)
    is_crowded = any(step.peak > thresholds.CROWDED_POOL_SHARE * reserved for step in steps)
    return Pool(device.limit, reserved, resident, is_crowded)


def _peaks(steps: list[Usage], axis: Axis) -> Peaks:
    """Return the lowest peak that was seen at each size."""
    peaks: Peaks = {}
    for step in _after_the_first(steps):
        shape = counterpart(axis.name, axis.shape, step.shapes)
        if not (shape and math.prod(shape)):
            continue
        # Where another axis varies too, as the batch does among buckets, the number of elements stands in.
        if size := round(math.prod(shape) * axis.size / math.prod(axis.shape)):
            peaks[size] = min(peaks.get(size, step.peak), step.peak)
    return peaks


def _largest(pool: Pool, demand: Demand, failed: int) -> float | None:
    """Return the largest size that packs, or None if the model cannot account for the failure.

    Packing is not monotonic, so it starts well below the limit and climbs to the first misfit.
    """
    if pool.holds(demand(failed)):
        return None
    size = float(failed)
    while size > 1 and pool.in_use + peak_of(demand(size)) > pool.limit / 4:
        size /= _STEP_DOWN
    while size * _STEP_UP < failed and pool.holds(demand(size * _STEP_UP)):
        size *= _STEP_UP
    if not pool.holds(demand(size)):
        return None
    return size


def rounded_down(size: float) -> int:
    """Round down to three digits. More would claim too much."""
    unit: int = 10 ** max(len(str(int(size))) - 3, 0)
    return int(size) // unit * unit
