"""A cause's claim on the growth, and how the measured growth is shared among all claims."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Release
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series


class Basis(Enum):
    """How a claim's bytes are known. Claims are served in this order."""

    SIZED = auto()  # They were measured one by one.
    ESTIMATED = auto()  # Its objects were counted, and each is taken to have a usual size.
    GUESSED = auto()  # Nothing about it was measured, so it gets only what all the others leave.


@dataclass(eq=False, kw_only=True)
class Claim:
    """What one cause holds by its own measure. `share` scales that to the bytes that the process really gained."""

    cause: Cause
    owner: str  # Its row in the ledger.
    held: Series
    basis: Basis = Basis.ESTIMATED
    stretch: float = 1.0  # How many times `held` it could really be.
    release: Release | None = None  # What came back when it was taken away.

    # Where it ends.
    finite: bool = False  # It has a ceiling, even if that is not known.
    ceiling: float | None = None  # In the terms of `held`.
    from_the_start: bool = False  # It filled before the first step, so it is no part of the growth between steps.

    # How it joins with containers and with other claims.
    objects: tuple[str, ...] = ()  # The kinds of object that it is about. A container of them is part of the claim.
    owns: tuple[str, ...] = ()  # The kinds of object that its objects keep. Claims about those are part of this one.
    outranks_containers: bool = False  # It takes in a container of its objects even if that has most of the bytes.

    # When it is worth a finding.
    is_bookkeeping: bool = False  # A few numbers for each step, such as a list of losses.
    is_incidental: bool = False  # Other faults bring a little of it along, so a small share is no finding.
    is_open_ended: bool = False  # However little it holds so far, its input may be of any length.
    warm_up_note: str = ""  # If it may be mere warm-up, the note to give then. `{size}` stands for its bytes.

    # Set when the growth is shared.
    scale: float = 1.0
    gain: float = 0.0  # Its part of the evidence's gain.

    @property
    def bytes(self) -> float:
        return self.scale * max(self.held.last, 0)

    @property
    def most(self) -> float:
        """Its ceiling in bytes, or what it holds now if none is known."""
        scale = self.scale
        if self.basis is Basis.GUESSED and scale:
            scale = 1  # A guess gives its ceiling in real bytes.
        return max(scale * (self.ceiling or 0), self.bytes)


def share(claims: list[Claim], evidence: Evidence, stretch_sized: bool = True) -> float:
    """Set each claim's scale and gain, and return the gain that none of them can account for."""
    asked = {}
    for claim in claims:
        gain = evidence.gain_of(claim.held)
        if gain > 0 and not claim.from_the_start:
            asked[claim] = gain
            claim.scale = 0.0
            claim.gain = 0.0
    sized = [claim for claim in asked if claim.basis is Basis.SIZED]
    estimated = [claim for claim in asked if claim.basis is Basis.ESTIMATED]
    guessed = [claim for claim in asked if claim.basis is Basis.GUESSED]

    left = _serve(dict.fromkeys(sized, 1.0), asked, evidence.gain)
    left = _serve(dict.fromkeys(estimated, 1.0), asked, left)
    left = _serve(_stretched(estimated), asked, left)
    if stretch_sized:
        left = _serve(_stretched(sized), asked, left)
    left = _serve(_stretched(guessed), asked, left)
    return max(left, 0.0)


def _serve(most_scale: dict[Claim, float], asked: dict[Claim, float], left: float) -> float:
    """Hand out bytes in proportion to what the claims ask, each up to its largest scale. Returns what is left."""
    while most_scale and left > 1:
        total = sum(asked[claim] for claim in most_scale)
        room = min(most - claim.scale for claim, most in most_scale.items())
        step = min(left / total, room)
        for claim in most_scale:
            claim.scale += step
            claim.gain = claim.scale * asked[claim]
        left -= step * total
        most_scale = {claim: most for claim, most in most_scale.items() if claim.scale < most - 1e-9}
    return left


def _stretched(claims: list[Claim]) -> dict[Claim, float]:
    return {claim: _largest_scale(claim) for claim in claims}


def _largest_scale(claim: Claim) -> float:
    """Return how far a claim may be stretched. An experiment that gave back what was measured has weighed it."""
    release = claim.release
    is_unbounded = claim.stretch == math.inf
    if release is None or (release.is_on_paper and is_unbounded):
        return claim.stretch
    if claim.held.last <= 0 or release.bytes <= thresholds.WEIGHED_SHARE * claim.held.last:
        return claim.stretch
    weighed = thresholds.WEIGHED_MARGIN * release.bytes / claim.held.last
    if claim.basis is Basis.SIZED or is_unbounded:
        return max(weighed, 1.0)
    return max(weighed, claim.stretch)
