"""A cause's claim on the growth: what it holds by its own measure, and how much more it could hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from leaklab.analysis.cause import Cause
from leaklab.analysis.experiments import Release
from leaklab.analysis.series.curve import Series
from leaklab.model.site import Site


class Basis(Enum):
    """How a claim's bytes are known."""

    SIZED = auto()  # They were measured where they lie. They are the claim's, whatever the process gained.
    METERED = auto()  # They were measured as they came, so some may have gone since.
    COUNTED = auto()  # Its objects were counted, and each is taken to have a usual size. That needs corroboration.
    GUESSED = auto()  # Nothing about its size is known, so it can be a suspect and no more.


@dataclass(eq=False, kw_only=True)
class Claim:
    """What one cause holds by its own measure. `sharing.share` decides how much of that it is given."""

    cause: Cause
    owner: str  # Its row in the ledger.
    held: Series
    basis: Basis = Basis.COUNTED
    measured_part: Series = field(default_factory=Series)  # Of `held`, where the whole is not measured.

    # What can corroborate it, and how far.
    count: Series | None = None  # Of its objects, at every sample.
    lines: list[Site | None] = field(default_factory=list)  # Beside the cause's own, those that allocate its bytes.
    stretch: float = 1.0  # Times `held`: the most that it takes of what its lines were charged.
    may_hold_more: bool = False  # Its objects can keep memory of any size, which its measure does not see.
    shares_its_lines: bool = False  # They call into a library, which may keep much else.
    is_last_resort: bool = False  # Its count is a guess, so it gets only what all the others leave.
    release: Release | None = None  # What came back when it was taken away.

    # Where it ends.
    finite: bool = False  # It has a ceiling, even if that is not known.
    ceiling: float | None = None  # In the terms of `held`.
    from_the_start: bool = False  # It filled before the first step, so it is no part of the growth between steps.

    # How it joins with containers and with other claims.
    objects: tuple[str, ...] = ()  # The kinds of object that it is about. A container of them is part of the claim.
    owns: tuple[str, ...] = ()  # The kinds of object that its objects keep. Claims about those are part of this one.
    survival: float = 1.0  # The share of its objects that stay.
    outranks_containers: bool = False  # It takes in a container of its objects even if that has most of the bytes.

    # When it is worth a finding.
    is_bookkeeping: bool = False  # A few numbers for each step, such as a list of losses.
    keeps_for_good: bool = False  # No collection frees it, so a steady gain is a leak however small it is.
    is_incidental: bool = False  # Other faults bring a little of it along, so a small share is no finding.
    is_open_ended: bool = False  # However little it holds so far, its input may be of any length.
    warm_up_note: str = ""  # If it may be mere warm-up, the note to give then. `{size}` stands for its bytes.

    # Set when the growth is shared.
    scale: float = 1.0
    gain: float = 0.0  # Its part of the evidence's gain.
    is_refuted: bool = False  # An experiment gave back much less than it claims.

    # Where it stands for unexplained growth.
    suspects: list[Claim] = field(default_factory=list)  # The claims that could hold it.
    has_a_metered_line: bool = False

    @property
    def measured(self) -> Series:
        """The part of `held` that needs no corroboration."""
        if self.basis in (Basis.SIZED, Basis.METERED):
            return self.held
        return self.measured_part

    @property
    def bytes(self) -> float:
        return self.scale * max(self.held.last, 0)

    @property
    def most(self) -> float:
        """Its ceiling in bytes, or what it holds now if none is known."""
        return max(self.scale * (self.ceiling or 0), self.bytes)

    @property
    def sites(self) -> set[Site]:
        """All lines that allocate its bytes."""
        return set(filter(None, [self.cause.site, *self.lines]))

    def take_in(self, held: Series, measured: Series) -> None:
        """Count the bytes of a part of the same story with this claim's."""
        self.held += held
        self.measured_part += measured
