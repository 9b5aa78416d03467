"""The largest batch or length that fits on a device, from the steps seen and the one that failed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leaklab.analysis.gpu.bfc_model import Block, Pool
from leaklab.recording.records import Device, Exhaustion, Shapes, Usage

# The order of ops, and so the packing, differs a little from run to run.
_MARGIN = 0.94
# A backward pass may need much working space, which no graph shows and one measured size cannot extrapolate.
_UNMEASURED_MARGIN = 0.7
_STRIDE = 1.02
_MOST_BLOCKS = 100

Demand = Callable[[float], list[Block]]


class Axis(NamedTuple):
    """The axis of the failed input that is to shrink. `usual` is that input's shape in the steps that fitted."""

    name: str
    shape: list[int]
    position: int
    usual: list[int] | None

    @property
    def size(self) -> int:
        return self.shape[self.position]


@dataclass
class Capacity:
    """`basis` is `steps` (of the same code), `graph` (its buffers) or `training` (whose steps need more: a floor)."""

    size: int
    basis: str
    bytes_for_each: float
    needed: float
    points: int


def axis_of(shapes: Shapes, seen: list[Shapes]) -> Axis | None:
    """The axis that has grown most beyond the usual, or else the first of the largest input."""
    found = []
    for name, shape in shapes.items():
        usual = _usual(name, shape, seen)
        if usual is not None:
            index = max(range(len(shape)), key=lambda at: shape[at] / max(usual[at], 1))
            found.append((shape[index] / max(usual[index], 1), name in seen[0], Axis(name, shape, index, usual)))
    grown = [entry for entry in found if entry[0] > 1]
    if grown:
        most = max(ratio for ratio, _, _ in grown)
        near = [entry for entry in grown if entry[0] > 0.99 * most]
        return max(near, key=lambda entry: (entry[1], math.prod(entry[2].shape)))[2]
    if not shapes:
        return None
    name = max(shapes, key=lambda name: math.prod(shapes[name]))
    return Axis(name, shapes[name], 0, _usual(name, shapes[name], seen))


def _usual(name: str, shape: list[int], seen: list[Shapes]) -> list[int] | None:
    alike = sorted(filter(None, (_counterpart(name, shape, shapes) for shapes in seen)), key=math.prod)
    return alike[(len(alike) - 1) // 2] if alike else None


def _counterpart(name: str, shape: list[int], shapes: Shapes) -> list[int] | None:
    """The input of the same name, or else one that differs along one axis only."""
    if name in shapes:
        return list(shapes[name]) if len(shapes[name]) == len(shape) else None
    same_rank = (other for other in shapes.values() if len(other) == len(shape))
    return next((other for other in same_rank if other[1:] == shape[1:] and len(shape) > 1), None)


def estimate(
    failure: Exhaustion, device: Device, axis: Axis, own: list[Usage], training: list[Usage]
) -> Capacity | None:
    """`own` are the usage records of the code that failed, and `training` those of the training step."""
    resident = _resident(failure, axis, own or training)
    reserved = device.limit if device.at_once else _reserved(own + training)
    crowded = any(record.peak > 0.75 * reserved for record in own + training)
    pool = Pool(device.limit, reserved, resident, crowded)
    points, graph = _points(own, axis), _from_graph(failure, axis)
    widest = max(failure.bytes or 0, *(block.size for block in graph(axis.size)) if graph else [0])
    # A model's layers do not show what a tape and the backward pass add.
    graph = None if failure.taping else graph
    if points and (graph is None or len(points) > 1):
        basis, demand = "steps", _from_points(points, resident, failure, axis, widest)
    elif graph is not None:
        basis, demand = "graph", _calibrated(graph, points, resident)
    else:
        basis, points = "training", _points(training, axis)
        demand = _from_points(points, resident, failure, axis, widest) if points else None
    if demand is None or (largest := _largest(pool, demand, axis.size)) is None:
        return None
    margin = _MARGIN
    if graph and basis == "graph" and failure.phase == "train":
        explained = any(peak - resident < 2 * _peak(graph(seen)) for seen, peak in points.items())
        margin = _MARGIN if explained else _UNMEASURED_MARGIN
    size = max([_rounded_down(largest * margin), *(seen for seen in points if seen < axis.size)])
    if not size:
        return None
    at_size, at_failure = _peak(demand(size)), _peak(demand(axis.size))
    return Capacity(size, basis, at_size / size, resident + at_failure, len(points))


def _resident(failure: Exhaustion, axis: Axis, usage: list[Usage]) -> int:
    """What stays between steps, without the input that is to shrink."""
    bases = [record.base for record in usage if not record.first] or [record.base for record in usage]
    return int(min(bases) if bases else max((failure.base or 0) - 4 * math.prod(axis.shape), 0))


def _reserved(usage: list[Usage]) -> int:
    """The regions that the pool had before the failed step's input was made."""
    known = [record.reserved for record in usage if record.reserved]
    return int(max(known or [2 ** math.ceil(math.log2(record.peak + 1)) - 1 for record in usage] or [0]))


def _points(usage: list[Usage], axis: Axis) -> dict[int, int]:
    """Size to peak. A first call also makes variables and tries out algorithms, so the lowest peak counts."""
    points: dict[int, int] = {}
    for record in [record for record in usage if not record.first] or usage:
        shape = _counterpart(axis.name, axis.shape, record.shapes)
        if shape and math.prod(shape):
            # Where another axis varies too, as the batch does among buckets, the number of elements stands in.
            size = round(math.prod(shape) * axis.size / math.prod(axis.shape))
            points[size] = min(points.get(size, 2**63), int(record.peak))
    return {size: peak for size, peak in points.items() if size}


def _power(shape: list[int] | None, axis: Axis) -> int:
    return max((shape or []).count(axis.size), 1) if axis.position else 1


def _from_points(
    points: dict[int, int], resident: int, failure: Exhaustion, axis: Axis, widest: float
) -> Demand | None:
    """The fitted peak, cut into blocks that are as large as the widest that the failed step is known to make."""
    power = _power(failure.shape, axis)
    sizes, peaks = np.array(list(points), float), np.array(list(points.values()), float)
    constant, slope = 0.0, float(np.max((peaks - resident) / sizes**power))
    if sizes.max() > 1.3 * sizes.min():
        slope, intercept = map(float, np.polyfit(sizes**power, peaks, 1))
        constant = max(intercept - resident, 0.0)
    if slope <= 0:
        return None
    each = min(max(widest / axis.size**power or slope / 4, slope / _MOST_BLOCKS), slope)
    whole = math.floor(slope / each + 0.15)
    shares = [each] * whole + [slope - whole * each] * (slope > whole * each)
    return lambda size: [Block(constant, 0, 1), *(Block(share * size**power, 1, 1) for share in shares)]


def _from_graph(failure: Exhaustion, axis: Axis) -> Demand | None:
    scaled = [(_scaling(buffer.shape, axis), buffer) for buffer in failure.buffers or []]
    if not scaled or any(scaling is None for scaling, _ in scaled):
        return None
    terms = [(scaling[0] * each.element, scaling[1], each.made, each.freed) for scaling, each in scaled if scaling]
    if not any(power for _, power, _, _ in terms):
        return None
    return lambda size: [Block(factor * size**power, made, freed) for factor, power, made, freed in terms]


def _scaling(shape: list[int | None], axis: Axis) -> tuple[float, int] | None:
    """A buffer's number of elements, as a factor and a power of the size."""
    factor, power = 1.0, 0
    for at, length in enumerate(shape):
        if length is None:
            flattened = at == 0 and len(shape) <= 2
            if axis.position == 0 and at >= len(axis.shape):
                return None
            length = axis.shape[at] if axis.position == 0 or at == 0 else axis.size
            length *= axis.size if axis.position and flattened else 1
        grows = length % axis.size == 0 and (at == 0 or (axis.position > 0 and length == axis.size))
        # A convolution without padding shortens the axis a little, and a stride divides it.
        shrunk = axis.position > 0 and at > 0 and length > 4 * max(axis.usual or [0]) > 0
        factor, power = (factor * length / axis.size, power + 1) if grows or shrunk else (factor * length, power)
    return factor, power


def _calibrated(graph: Demand, points: dict[int, int], resident: int) -> Demand:
    """A measured step shows what a graph does not: the working space of kernels, and what fusing ops saves."""
    if not points:
        return graph
    measured, planned = points[max(points)] - resident, _peak(graph(max(points)))
    share = min(max(measured, 1) / planned, 1)

    def demand(size: float) -> list[Block]:
        blocks = [block._replace(size=block.size * share) for block in graph(size)]
        return [*blocks, Block(max(measured - planned, 0), 0, max(block.freed for block in blocks))]

    return demand


def _peak(blocks: list[Block]) -> float:
    moments = {block.made for block in blocks}
    return max(sum(block.size for block in blocks if block.made <= at <= block.freed) for at in moments)


def _largest(pool: Pool, demand: Demand, failed: int) -> float | None:
    """None if the model cannot account for the failure. Packing is not monotonic, so it climbs to the first misfit."""
    if pool.holds(demand(failed)):
        return None
    size = float(failed)
    while size > 1 and pool.in_use + _peak(demand(size)) > pool.limit / 4:
        size /= 1.25
    while size * _STRIDE < failed and pool.holds(demand(size * _STRIDE)):
        size *= _STRIDE
    return size if pool.holds(demand(size)) else None


def _rounded_down(size: float) -> int:
    """To three digits: more would claim too much."""
    unit = 10 ** max(len(str(int(size))) - 3, 0)
    return int(size) // unit * unit
