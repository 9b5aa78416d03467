"""Records about the C and C++ code that made the memory which stays. Sizes are bytes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.recording.records.base import Record
from leaklab.recording.records.words import BlockSort, ThreadSort


class NativeFrame(NamedTuple):
    """A function of C or C++."""

    library: str  # The name of its file.
    function: str  # Without its arguments. Empty if the library has no symbol for it.


@dataclass
class NativeOwner:
    """Blocks that one line made through the same function, and that stayed."""

    bytes: int
    blocks: int
    sort: BlockSort
    thread: ThreadSort
    site: Site | None = None  # None on a thread that ran no line of the user's.
    frames: list[NativeFrame] = field(default_factory=list)  # Those that all of it came through, innermost first.


@dataclass
class NativeWindow(Record):
    """A few steps under memray. A block stayed if it was made in the early steps and outlived the later ones."""

    TAG = "native"

    start: float  # When it opened. It is written seconds later, once it has been read.
    steps: int  # The early ones.
    growth: int  # What live memory gained in as many steps of the window.
    stayed: int  # In all, also of the owners that are too small to be listed.
    owners: list[NativeOwner] = field(default_factory=list)
    t: float = 0.0


@dataclass
class NoNativeWindow(Record):
    """Growth called for a window under memray, and none could be had."""

    TAG = "untracked"

    why: str
    t: float = 0.0
