"""A piece of behaviour, faulty or healthy, that fits into several host programs."""

import math
from dataclasses import dataclass
from enum import Enum

BLAME = "  # <-"


class Needs(Enum):
    """What the host must offer."""

    PYTHON = "python"
    EAGER = "eager"
    SESSION = "session"
    DATASET = "dataset"


class Role(str, Enum):
    FAULT = "fault"
    HEALTHY = "healthy"
    DECOY = "decoy"  # A count that grows, and holds next to nothing.


@dataclass(frozen=True)
class Plant:
    """Source text with its right answer. A line that ends in BLAME is fair to name.

    `setup` goes at module level and `body` into the loop, where `step` is defined. A plant that needs DATASET
    defines `batches()` and so feeds the training. Both texts may use:

        $floats     the float32 values that one event must hold, so that all events add up to the drawn size
        $rows       the same in rows of 256 values
        $events     how often the body runs
        $steps      how many steps the host means to take
        $capacity   the step at which it is full
    """

    name: str
    kinds: tuple[str, ...]
    needs: Needs
    setup: str = ""
    body: str = ""
    library: str = ""  # The text of `toolkit.py`, which lies in a folder named site-packages.
    role: Role = Role.FAULT
    verdicts: tuple[str, ...] = ("leak",)
    side_kinds: tuple[str, ...] = ()  # Also true of its lines, but not the cause.
    events: int | None = None  # None: at every step.
    megabytes: tuple[int, int] = (20, 200)
    copies: float = 1  # How many times over the program holds $floats.
    overhead: int = 0  # What an event keeps besides $floats, in bytes, as `check_plants` measures it.
    full_at: float = math.inf  # The share of the planned steps after which it grows no more.
    preallocated: bool = False
    may_start_late: bool = True
    earliest_cut: float = 0.35  # The share of its steps that must run before its nature shows.

    @property
    def is_sized(self) -> bool:
        """Whether the drawn size has any effect on it."""
        return any(name in self.setup + self.body for name in ("$floats", "$rows"))
