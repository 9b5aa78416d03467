"""A chart as plain data. `charts` makes these, and `drawing` turns them into pictures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from leaklab.model.units import MB

AxisName = Literal["step", "time"]
LayerStyle = Literal[
    "line",
    "dashed",
    "stack",  # An area that is piled on the other stacks.
    "band",  # An area from `low` to `y`.
    "marks",  # Ticks along the top.
    "spans",  # Shaded stretches of the axis, from each `x` to its `y`.
]


@dataclass
class Layer:
    """One thing that is drawn in a chart. Without a label it is not in the legend."""

    label: str
    colour: str
    style: LayerStyle
    x: Sequence[float]
    y: Sequence[float] = ()
    low: Sequence[float] = ()


@dataclass
class Chart:
    """Bytes over steps or over time."""

    title: str
    axis: AxisName
    layers: list[Layer] = field(default_factory=list)
    picked: Sequence[float] = ()  # Where the steps lie that a Lab compares.
    least_height: float = 4 * MB  # Noise should look flat.
