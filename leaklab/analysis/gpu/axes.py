"""Finds the axis along which an input has grown, or would have to shrink."""

from __future__ import annotations

import math
from typing import NamedTuple

from leaklab.analysis import thresholds
from leaklab.recording.records import Shapes


class Axis(NamedTuple):
    """One axis of an input."""

    name: str  # The input's.
    shape: list[int]
    position: int
    usual: list[int] | None  # That input's shape in the steps that fitted.

    @property
    def size(self) -> int:
        return self.shape[self.position]

    @property
    def times_the_usual(self) -> float:
        if self.usual is None:
            return 1
        return self.size / max(self.usual[self.position], 1)


def axis_of(shapes: Shapes, seen: list[Shapes]) -> Axis | None:
    """Return the axis that has grown most beyond the inputs `seen`, or else the first of the largest input."""
    if not shapes:
        return None
    axes = [_most_grown_axis(name, shape, seen) for name, shape in shapes.items()]
    grown = [axis for axis in axes if axis.times_the_usual > 1]
    if not grown:
        return max(axes, key=lambda axis: math.prod(axis.shape))._replace(position=0)
    most = max(axis.times_the_usual for axis in grown)
    alike = [axis for axis in grown if axis.times_the_usual > thresholds.GROWN_ALIKE_SHARE * most]
    return max(alike, key=lambda axis: (axis.name in seen[0], math.prod(axis.shape)))


def _most_grown_axis(name: str, shape: list[int], seen: list[Shapes]) -> Axis:
    usual = _usual(name, shape, seen)
    axes = [Axis(name, shape, position, usual) for position in range(max(len(shape), 1))]
    return max(axes, key=lambda axis: axis.times_the_usual)


def _usual(name: str, shape: list[int], seen: list[Shapes]) -> list[int] | None:
    """Return the median shape of an input."""
    counterparts = [counterpart(name, shape, shapes) for shapes in seen]
    by_size = sorted(filter(None, counterparts), key=math.prod)
    if not by_size:
        return None
    return by_size[(len(by_size) - 1) // 2]


def counterpart(name: str, shape: list[int], shapes: Shapes) -> list[int] | None:
    """Return the shape of another step's input of the same name, or else of one that differs only in its batch."""
    if name in shapes:
        if len(shapes[name]) == len(shape):
            return shapes[name]
        return None
    if len(shape) < 2:
        return None
    return next((other for other in shapes.values() if other[1:] == shape[1:]), None)
