"""Growth in live bytes that no claim accounts for, and what is known of where it lies."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from leaklab.analysis import corroboration, thresholds, unseen
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import tensors, window_lines
from leaklab.analysis.symptoms.window_lines import BlamedLine
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.recording import records

_MOST_TYPES = 4


@dataclass(frozen=True)
class UnclaimedGrowth:
    """What is left of the growth when all claims are served."""

    held: Series
    line: BlamedLine | None
    suspects: list[Claim]  # Nothing rules out that these hold it.
    is_in_python: bool  # Python's allocator or tracemalloc saw most of it.
    is_outside_python: bool  # tracemalloc saw little of it at its line, and it is not in tensors that lack a name.
    all_was_looked_for: bool  # No probe or rule that names holders was off or ran out of time.

    @property
    def site(self) -> Site | None:
        if self.line is None or self.line.only_waits:
            return None
        return self.line.site

    @property
    def was_metered(self) -> bool:
        """Whether one line was seen to keep it, and no other holder is in question."""
        if self.line is None or not self.line.keeps_the_rate:
            return False
        return self.all_was_looked_for and not self.suspects

    def claim(self, cause: Cause, owner: str) -> Claim:
        """Return the claim of a cause that is known to hold it."""
        return Claim(cause=cause, owner=owner, held=self.held, basis=Basis.METERED)

    def guess(self, cause: Cause) -> Claim:
        """Return the claim of a cause that is only possible. The ledger leaves its bytes unexplained."""
        cause.certainty = "possible"
        claim = Claim(cause=cause, owner="unexplained", held=self.held, basis=Basis.GUESSED, suspects=self.suspects)
        claim.has_a_metered_line = self.line is not None and self.line.is_plain and self.line.keeps_the_rate
        return claim


@dataclass(frozen=True)
class Nameless(Facts):
    """Growth in Python objects whose holder was not found."""

    multiplied_types: dict[str, int]
    line: BlamedLine | None

    def summary(self) -> str:
        return "Python objects seem to pile up, and the container that keeps them was not found."

    def details(self) -> list[str]:
        sentences = []
        if self.multiplied_types:
            types = ", ".join(f"{name} +{count:,}" for name, count in self.multiplied_types.items())
            sentences.append(f"Types that multiplied: {types}.")
        return sentences + sentences_on(self.line)

    def data(self) -> Json:
        return {"multiplied_types": self.multiplied_types}


class NamelessAction(PlainAction):
    FOLLOW_THE_OBJECTS = (
        "Follow where this line's objects go, and leave out each taker in turn: "
        "a container of yours, or a library's logger, registry or hook."
    )


def sentences_on(line: BlamedLine | None) -> list[str]:
    if line is None:
        return []
    return [line.sentence()]


def large_claims(claims: list[Claim], evidence: Evidence) -> list[Claim]:
    """Return the claims with so much of the growth that their lines are not blamed for the rest."""
    return [claim for claim in claims if claim.gain > thresholds.LINE_IS_TAKEN_SHARE * evidence.gain]


def find(evidence: Evidence, gain: float, claims: list[Claim], a_rule_failed: bool) -> UnclaimedGrowth | None:
    """Describe the `gain` that the claims leave. From outside a job, nothing more can be said of it."""
    if not evidence.points or evidence.recording.is_from_outside:
        return None
    taken = {claim.cause.site for claim in large_claims(claims, evidence) if claim.cause.site}
    line = window_lines.blamed(evidence, gain, taken)
    gaps = [gap for gap in unseen.gaps(evidence) if not (gap.is_routine or gap.hides_growth)]
    return UnclaimedGrowth(
        held=held_of(evidence, gain, claims),
        line=line,
        suspects=[claim for claim in claims if corroboration.could_hold(claim, gain, evidence)],
        is_in_python=_is_in_python(evidence, gain, claims),
        is_outside_python=line is not None and _is_outside_python(line.site, gain, evidence),
        all_was_looked_for=not (gaps or a_rule_failed),
    )


def nameless_cause(kind: str, growth: UnclaimedGrowth, evidence: Evidence) -> Cause:
    """Return the cause for Python objects whose holder has no name."""
    counts = [census.types for _, census in evidence.censuses if census.types is not None]
    multiplied: Counter[str] = Counter()
    if counts:
        multiplied = Counter(counts[-1]) - Counter(counts[0])
    facts = Nameless(dict(multiplied.most_common(_MOST_TYPES)), growth.line)
    allocations = [line for window in evidence.windows for line in window.allocations or []]
    site = growth.site or evidence.step_site
    if allocations:
        site = max(allocations, key=lambda line: line.bytes).site
    return Cause(kind, site, None, facts, NamelessAction.FOLLOW_THE_OBJECTS)


def held_of(evidence: Evidence, gain: float, claims: list[Claim]) -> Series:
    """Draw the unclaimed growth as a straight line from its onset, no higher than the claims leave room for."""
    onset = max(evidence.growth.onset, evidence.first)
    at_its_rate = gain / evidence.span * (evidence.end - onset)
    claimed = sum(claim.scale * claim.held.added for claim in claims if not claim.from_the_start)
    room = thresholds.UNCLAIMED_ROOM_MARGIN * (evidence.growth.rise - claimed)
    return Series([(onset, 0), (evidence.end, max(min(at_its_rate, room), gain))])


def _is_in_python(evidence: Evidence, gain: float, claims: list[Claim]) -> bool:
    def gain_of_owners(*owners: str) -> float:
        return sum(claim.gain for claim in claims if claim.owner in owners)

    in_small_objects = evidence.gain_of(evidence.series(lambda point: point.sample.python_used or 0))
    in_small_objects -= gain_of_owners("python_objects", "graphs", "models")
    if in_small_objects > thresholds.IN_PYTHON_SHARE * gain:
        return True
    rate = gain / evidence.span
    claimed_rate = gain_of_owners("arrays", "python_objects") / evidence.span
    return any(_tracemalloc_sees(rate, claimed_rate, window) for window in evidence.windows)


def _tracemalloc_sees(rate: float, claimed_rate: float, window: records.Window) -> bool:
    """Whether arrays and large Python objects pile up at this rate in a window, beyond what is claimed."""
    piling = 0
    if window.steps >= thresholds.FEWEST_TRACEMALLOC_STEPS:
        # A value that is only replaced shows too, but as few blocks.
        piling = sum(line.bytes for line in window.allocations or [] if line.count >= window.steps)
    least, most = thresholds.TRACEMALLOC_RATE_RANGE
    return least * rate < piling / window.steps - claimed_rate < most * rate


def _is_outside_python(site: Site, gain: float, evidence: Evidence) -> bool:
    """Whether it was shown not to be arrays, bytes or tensors, which a library's container could keep unseen."""
    windows = [window for window in evidence.windows if window.allocations is not None]
    if not windows:
        return False
    traced = sum(line.bytes for window in windows for line in window.allocations or [] if line.site == site)
    due = gain / evidence.span * sum(window.steps for window in windows)
    in_tensors = evidence.gain_of(tensors.unnamed(evidence))
    return traced < thresholds.IN_PYTHON_SHARE * due and in_tensors < thresholds.IN_PYTHON_SHARE * gain
