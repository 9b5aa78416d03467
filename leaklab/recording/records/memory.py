"""Records about how much memory the process uses, and when that changed. Sizes are bytes."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.recording.records.base import Record, Shapes, optional
from leaklab.recording.records.peaks import PeakContents
from leaklab.recording.records.words import ExperimentName

OTHER_FILES = 0  # In `Sample.tmpfs`, in place of the id of a stage.


class GroupCounts(NamedTuple):
    """The state of a group of objects."""

    made: int
    alive: int
    bytes: int


class StageContents(NamedTuple):
    """What a stage of a pipeline holds."""

    bytes: int
    elements: int


class DeviceMemory(NamedTuple):
    """The bytes that TensorFlow's allocator has handed out on a device."""

    current: int
    peak: int


@dataclass
class Sample(Record):
    """The cheap counters at one moment. A counter that could not be read is None."""

    TAG = "sample"

    rss: int  # Resident size.
    anon: int | None = optional(None)  # The resident bytes that no file backs.
    mapped: int | None = optional(None)  # Virtual size.
    peak: int = 0  # The highest `rss` since the last sample.
    clocks: dict[int, int] = field(default_factory=dict)  # The counts of the clocks that ticked last, by id.
    malloc_used: int | None = optional(None)  # What malloc has handed out.
    malloc_free: int | None = optional(None)  # What malloc keeps for later.
    python_used: int | None = optional(None)  # Python's allocator of small objects.
    python_reserved: int | None = optional(None)
    pool_used: int | None = optional(None)  # TensorFlow's CPU pool, which lies inside `malloc_used`.
    pool_reserved: int | None = optional(None)
    pinned: int = optional(0)  # Pinned host memory in use, and other shared memory that the process took.
    pinned_spare: int = optional(0)  # What its pool has reserved beyond that.
    tmpfs: dict[int, int] = optional({})  # The job's files that lie in memory, by the id of the stage that caches.
    kernels: int | None = optional(None)  # Entries in the eager kernel cache.
    primitives: int | None = optional(None)  # Entries in oneDNN's cache.
    devices: dict[str, DeviceMemory] = optional({})
    stages: dict[int, StageContents] = optional({})
    guessed_elements: dict[int, int] = optional({})  # For each stage that is `unsized`, a guess at an element's bytes.
    own: int = optional(0)  # The live bytes that leaklab itself added.
    groups: dict[int, GroupCounts] = optional({})  # Those that changed last. A reader carries the others forward.
    at: int | None = optional(None)  # The clock at whose tick it was taken. None if it was taken by time.
    stale: bool = optional(False)  # The allocator was not asked, so its figures are old or estimated.
    children: int = optional(0)  # The private memory of all child processes.
    busy: int = optional(0)  # The highest live bytes seen inside the steps since the last sample.
    cpu: float | None = optional(None)  # The process's seconds of processor time, without the watcher's thread.
    merged: int = optional(1)  # How many samples this one stands for, in a thinned recording.
    t: float = 0.0

    @property
    def shared_bytes(self) -> int:
        """The bytes in use that are the job's, although no private page of the process has them."""
        return self.pinned + sum(self.tmpfs.values())

    @property
    def live_bytes(self) -> int:
        """The bytes that the program has in use. Where malloc cannot be asked, resident memory has to stand in."""
        if self.malloc_used is None:
            if self.anon is None:
                return self.rss - self.own
            return self.anon + self.shared_bytes - self.own
        used = self.malloc_used + (self.python_used or 0) + self.shared_bytes - self.own
        if self.pool_reserved is None:
            return used
        idle_in_the_pool = self.pool_reserved - (self.pool_used or 0)
        return used - idle_in_the_pool


@dataclass
class Surge(Record):
    """A fast rise within one step. A later one with the same id replaces it."""

    TAG = "surge"

    id: int
    start: float  # When the rise began.
    base: int  # Anonymous bytes before the rise.
    top: int  # Anonymous bytes at its highest.
    site: Site | None = None
    stack: list[Site] = field(default_factory=list)  # Innermost first.
    clock: int | None = None
    shapes: Shapes = field(default_factory=dict)
    open: bool = False  # It had not ended when this was written.
    contents: PeakContents | None = optional(None)  # Only for a large one.
    t: float = 0.0


@dataclass
class Importing(Record):
    """An import has just taken much memory. From outside: a young process has loaded a library, or builds a graph."""

    TAG = "importing"

    age: float | None = optional(None)  # From outside: the seconds since the process began.
    t: float = 0.0


@dataclass
class Building(Record):
    """Ops were added to a graph before any session had run. The last such record is that of the first run."""

    TAG = "building"

    variable_bytes: int | None = optional(None)  # In the last: what the variables of the graph take.
    t: float = 0.0


@dataclass
class Collection(Record):
    """A full garbage collection that the program made."""

    TAG = "collection"

    freed: int
    t: float = 0.0


@dataclass
class Experiment(Record):
    """An attempt to free memory, or to weigh what could be freed."""

    TAG = "experiment"

    name: ExperimentName
    target: str | int | None  # A holder's path, or the id of a group of traces.
    freed: int  # The bytes that came back, or would.
    taken: int | None = optional(None)  # How many of the suspect's traces or kernels really went.
    t: float = 0.0


@dataclass
class WindowLine:
    """What one line added while a window was open."""

    site: Site
    bytes: int
    mapped: int = 0
    hits: int = 0  # How often it was measured.
    kernels: int = 0
    primitives: int = 0
    swing: int = 0  # How far its bytes moved both up and down.
    other_threads: float | None = optional(None)  # The seconds of processor time that they used meanwhile.


@dataclass
class Allocation:
    """The blocks that one line allocated in a window and that were still alive at its end."""

    site: Site
    bytes: int
    count: int


@dataclass
class Window(Record):
    """A few steps that were traced line by line, or with tracemalloc."""

    TAG = "window"

    steps: int
    growth: int
    lines: list[WindowLine] = field(default_factory=list)
    adds: dict[str, Site] = field(default_factory=dict)  # A holder's path, to the line that adds to it.
    allocations: list[Allocation] | None = optional(None)  # None unless tracemalloc was used.
    t: float = 0.0
