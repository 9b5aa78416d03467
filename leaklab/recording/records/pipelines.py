"""Records about tf.data pipelines and TensorFlow's queues."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.model.site import Site
from leaklab.recording.records.base import Record, optional


@dataclass
class InnerBuffer:
    """A buffer in the datasets that a stage opens."""

    op: str
    site: Site | None = None


@dataclass
class Stage:
    """One transformation in a pipeline."""

    id: int
    op: str
    site: Site | None = None
    inputs: list[int] = field(default_factory=list)  # The ids of the stages that feed it.
    element_bytes: int | None = None
    capacity: int | None = None  # The elements that it can hold: None if unknown, -1 if endless.
    on_disk: bool = False
    per_step: int = 1  # How many of its elements go into one of the pipeline's.
    unwritten: bool = optional(False)  # A cache on disk that the first pass has yet to write.
    in_tmpfs: bool = optional(False)  # A cache "on disk" whose files lie in memory.
    inner: InnerBuffer | None = optional(None)
    packed_bytes: int | None = optional(None)  # Of `element_bytes`, those of ragged and sparse tensors.
    unsized: bool = optional(False)  # Its elements have ragged or sparse tensors whose size is not fixed.
    from_files: bool = optional(False)  # Its capacity is estimated from the sizes of files.
    joined: int | None = optional(None)  # For a group_by_window: the elements that it takes for each that it gives.


@dataclass
class Pipeline(Record):
    """A dataset that is iterated. A queue is a pipeline of one stage."""

    TAG = "pipeline"

    id: int
    site: Site | None  # Where it is iterated.
    stages: list[Stage]  # From the consumer to the source.
    measured: bool  # TensorFlow tells the bytes that its stages hold.
    distributed: bool = optional(False)  # tf.distribute reads it.
    t: float = 0.0
