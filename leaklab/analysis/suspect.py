"""Something that may hold the growth, and how the measured growth is shared among all such."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.source import Site
from leaklab.model.result import Finding


@dataclass(eq=False)
class Suspect:
    """`held` is what it holds by its own measure or estimate. Growing counts alone convict no one, so `share` scales
    that to the bytes that the process really gained."""

    owner: str  # Its row in the ledger.
    finding: Finding
    held: Series
    sized: bool = False  # Its bytes were measured one by one, and are served before any estimate.
    stretch: float = 1.0  # How many times `held` it could really be.
    ceiling: float | None = None  # In the terms of `held`.
    finite: bool = False  # It has a ceiling, even if that is not known.
    from_the_start: bool = False  # Filled before the first step, so it is no part of the growth between steps.
    freed: int | None = None  # What came back when it was taken away.
    freed_by: str = ""  # The start of a sentence that ends with that size.
    is_on_paper: bool = False  # `freed` was worked out, and so lacks what only C knows of.
    absorbs: list[str] = field(default_factory=list)  # Kinds of kept object whose container is part of this finding.
    guessed: bool = False  # Nothing about it was measured, so it gets only what all the others leave.
    bookkeeping: bool = False  # A few numbers for each step, such as a list of losses.
    incidental: bool = False  # Other faults bring a little of it along, so a small share is no finding.
    named: bool = False  # A container that the user has a name for keeps it.
    scale: float = 1.0
    gain: float = 0.0  # Its part of the evidence's gain, once that has been shared.

    @property
    def bytes(self) -> float:
        return self.scale * max(self.held.last, 0)

    @property
    def most(self) -> float:
        """Its ceiling in bytes, or what it holds now if none is known."""
        return max((1 if self.guessed and self.scale else self.scale) * (self.ceiling or 0), self.bytes)


def finding_at(site: Site | None, kind: str, summary: str, fix: str, holder: str | None, *evidence: str) -> Finding:
    file, line = site or (None, None)
    return Finding(kind, summary, fix, [text for text in evidence if text], file=file, line=line or None, holder=holder)


def share(suspects: list[Suspect], evidence: Evidence, stretching: bool = True) -> float:
    """Set each suspect's scale and gain, and return the gain that none of them can account for."""
    claims = {s: claim for s in suspects if not s.from_the_start and (claim := evidence.gain_of(s.held)) > 0}
    for suspect in claims:
        suspect.scale = suspect.gain = 0.0
    sized = [s for s in claims if s.sized]
    estimated = [s for s in claims if not s.sized and not s.guessed]
    guessed = [s for s in claims if s.guessed]
    left = evidence.gain
    for takers, stretched in ((sized, False), (estimated, False), (estimated, True), (sized, True), (guessed, True)):
        bounds = {s: _stretch(s) if stretched and (stretching or not s.sized) else 1.0 for s in takers}
        while bounds and left > 1:  # In proportion to their claims, each up to its bound.
            asked = sum(claims[s] for s in bounds)
            step = min(left / asked, *(bound - s.scale for s, bound in bounds.items()))
            for suspect in bounds:
                suspect.scale += step
                suspect.gain = suspect.scale * claims[suspect]
            left -= step * asked
            bounds = {s: bound for s, bound in bounds.items() if s.scale < bound - 1e-9}
    return max(left, 0.0)


def _stretch(suspect: Suspect) -> float:
    """An experiment that gave back at least what was measured has weighed the suspect."""
    if suspect.is_on_paper and suspect.stretch == math.inf:
        return suspect.stretch
    if suspect.freed is not None and suspect.held.last > 0 and suspect.freed > 0.8 * suspect.held.last:
        weighed = 1.15 * suspect.freed / suspect.held.last
        return max(weighed, 1.0) if suspect.sized or suspect.stretch == math.inf else max(weighed, suspect.stretch)
    return suspect.stretch
