"""What is in a peak: a part of the record of a surge, a refused request or a step on a device. Sizes are bytes."""

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.model.site import Site


@dataclass
class Maker:
    """A layer, an op or a line whose tensors are in a peak."""

    bytes: int
    name: str | None = None  # Its scope in the graph. Eager code has only its line.
    site: Site | None = None
    shape: list[int] | None = None  # Of its largest tensor.


@dataclass
class GraphNeed:
    """The tensors that are alive at once in one run of a graph, by arithmetic on their shapes."""

    inputs: int
    activations: int
    gradients: int  # Those in the shape of a variable, which no batch size changes.
    batch: int | None = None
    partial: bool = False  # It has a loop, or lengths that are not known, and so needs more.
    largest: list[Maker] = field(default_factory=list)


@dataclass
class PeakContents:
    """What one memory held at a peak, as far as that can be named."""

    weights: int = 0
    optimizer: int = 0
    arrays: int = 0  # On the host: the NumPy arrays that the running code has names for.
    graph: GraphNeed | None = None  # None for eager code.
    eager: list[Maker] = field(default_factory=list)  # On the host: by how much it rose in each line's eager ops.
    tracing: bool = False  # A request was refused while a function was traced, and so before it ran.
