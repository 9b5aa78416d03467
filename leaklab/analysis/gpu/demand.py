"""The blocks that a step asks of a device, as a function of its input's size along one axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.gpu.axes import Axis
from leaklab.analysis.gpu.bfc_model import Block
from leaklab.recording.records import Buffer, Exhaustion

_MOST_BLOCKS = 100  # This only bounds the work of packing.

Demand = Callable[[float], list[Block]]
Peaks = dict[int, int]  # A size along the axis, to the peak of a step of that size.


class _Scaling(NamedTuple):
    """A buffer has `factor * size ** power` bytes."""

    factor: float
    power: int


def peak_of(blocks: list[Block]) -> float:
    """Return the most bytes that are alive at once."""

    def alive_at(moment: int) -> float:
        return sum(block.size for block in blocks if block.made <= moment <= block.freed)

    return max(map(alive_at, {block.made for block in blocks}))


def from_peaks(peaks: Peaks, resident: int, failure: Exhaustion, axis: Axis, widest: float) -> Demand | None:
    """Fit the peaks, and cut the fit into blocks as large as the widest that the failed step is known to make."""
    if not peaks:
        return None
    power = 1
    if axis.position:  # A length can be in a shape twice, as in attention.
        power = max((failure.shape or []).count(axis.size), 1)
    sizes = np.array(list(peaks), float)
    heights = np.array(list(peaks.values()), float)
    if sizes.max() > thresholds.SIZES_APART_TIMES * sizes.min():
        slope, intercept = map(float, np.polyfit(sizes**power, heights, 1))
        constant = max(intercept - resident, 0.0)
    else:
        slope = float(np.max((heights - resident) / sizes**power))
        constant = 0.0
    if slope <= 0:
        return None
    factors = _cut(slope, widest / axis.size**power or slope / thresholds.BLOCKS_OF_UNKNOWN_WIDTH)
    return lambda size: [Block(constant, 0, 1), *(Block(factor * size**power, 1, 1) for factor in factors)]


def _cut(total: float, widest: float) -> list[float]:
    """Cut an amount into equal pieces and a rest."""
    each = min(max(widest, total / _MOST_BLOCKS), total)
    count = math.floor(total / each + thresholds.NEARLY_A_BLOCK)
    pieces = [each] * count
    if total > count * each:
        pieces.append(total - count * each)
    return pieces


def from_graph(failure: Exhaustion, axis: Axis) -> Demand | None:
    """Scale the buffers of the failed step's graph, if it is known how each depends on the size."""
    scaled = []
    for buffer in failure.buffers or []:
        scaling = _scaling(buffer, axis)
        if scaling is None:
            return None
        scaled.append((scaling, buffer))
    if not any(scaling.power for scaling, _ in scaled):
        return None
    return lambda size: [Block(factor * size**power, buffer.made, buffer.freed) for (factor, power), buffer in scaled]


def _scaling(buffer: Buffer, axis: Axis) -> _Scaling | None:
    factor = 1.0
    power = 0
    for position, length in enumerate(buffer.shape):
        if length is None:
            length = _unknown_length(position, len(buffer.shape), axis)
        if length is None:
            return None
        if _follows_the_axis(length, position, axis):
            factor = factor * length / axis.size
            power += 1
        else:
            factor *= length
    return _Scaling(factor * buffer.element, power)


def _unknown_length(position: int, rank: int, axis: Axis) -> int | None:
    """Return what a length that the graph leaves open was in the failed step."""
    if axis.position == 0:
        if position >= len(axis.shape):
            return None
        return axis.shape[position]
    if position > 0:
        return axis.size
    if rank <= 2:  # The batch and the axis have been flattened into one.
        return axis.shape[0] * axis.size
    return axis.shape[0]


def _follows_the_axis(length: int, position: int, axis: Axis) -> bool:
    if position == 0:
        return length % axis.size == 0
    if axis.position == 0:
        return False
    # A convolution without padding shortens the axis a little, and a stride divides it.
    longest_usual = max(axis.usual or [0])
    return length == axis.size or length > thresholds.SHORTENED_AXIS_TIMES * longest_usual > 0


def calibrated(graph: Demand, peaks: Peaks, resident: int) -> Demand:
    """Correct a graph's demand by a measured step, which shows kernels' working space and what fusing ops saves."""
    if not peaks:
        return graph
    size_seen = max(peaks)
    measured = peaks[size_seen] - resident
    planned = peak_of(graph(size_seen))
    share = min(max(measured, 1) / planned, 1)

    def demand(size: float) -> list[Block]:
        blocks = [block._replace(size=block.size * share) for block in graph(size)]
        working_space = Block(max(measured - planned, 0), 0, max(block.freed for block in blocks))
        return [*blocks, working_space]

    return demand
