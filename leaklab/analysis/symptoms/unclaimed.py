"""Growth in live bytes that no claim accounts for, and the line that a window ties it to."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.model.result import place
from leaklab.model.site import Site
from leaklab.model.units import counted, size
from leaklab.recording import records

_ONLY_WAITS = re.compile(r"\s*(?:[\w.]*\bsleep\([^;]*|[\w.]+\.(?:wait|join)\([^;]*)")
# Without one of these, the holder may be one that was not looked for.
_NAMING_PROBES = {"containers", "locals", "pipelines", "traces", "tensorflow-objects", "threads", "malloc"}
_MOST_TYPES = 4


@dataclass(frozen=True)
class BlamedLine:
    """The line that kept the growth while windows were open."""

    site: Site
    steps: int
    kept: float
    growth: int  # Of all lines together.
    only_waits: bool  # Then another thread allocates meanwhile, and the line is not to blame.

    def sentence(self) -> str:
        if self.only_waits:
            return f"It grew while {place(*self.site)} only waited, so another thread allocates it."
        steps = counted(self.steps, "traced step")
        return f"In {steps}, this line kept {size(self.kept)} of the {size(self.growth)} gained."


@dataclass(frozen=True)
class UnclaimedGrowth:
    """What is left of the growth when all claims are served."""

    held: Series
    line: BlamedLine | None
    is_in_python: bool  # Python's allocator or tracemalloc saw most of it.
    all_was_looked_for: bool  # No probe or rule that names holders was off.

    @property
    def site(self) -> Site | None:
        if self.line is None or self.line.only_waits:
            return None
        return self.line.site


@dataclass(frozen=True)
class Nameless(Facts):
    """Growth that no name in the user's code leads to."""

    is_in_python: bool  # If not, the allocator could not be asked where it is.
    multiplied_types: dict[str, int]
    line: BlamedLine | None

    def summary(self) -> str:
        if self.is_in_python:
            return "Python objects pile up, and no name in your code leads there."
        return "Memory grows, and no name in your code leads there."

    def details(self) -> list[str]:
        sentences = []
        if self.multiplied_types:
            types = ", ".join(f"{name} +{count:,}" for name, count in self.multiplied_types.items())
            sentences.append(f"Types that multiplied: {types}.")
        return sentences + sentences_on(self.line)


class NamelessAction(PlainAction):
    LOOK_AT_LIBRARIES = "Look at what this line hands to a library: a logger, a registry or a hook may keep it."


def sentences_on(line: BlamedLine | None) -> list[str]:
    if line is None:
        return []
    return [line.sentence()]


def find(evidence: Evidence, gain: float, claims: list[Claim], a_rule_failed: bool) -> UnclaimedGrowth | None:
    """Describe the `gain` that the claims leave. From outside a job, nothing more can be said of it."""
    if not evidence.points or evidence.recording.is_from_outside:
        return None
    large_claims = [claim for claim in claims if claim.gain > thresholds.LINE_IS_TAKEN_SHARE * evidence.gain]
    taken = {claim.cause.site for claim in large_claims}
    a_probe_was_off = not _NAMING_PROBES.isdisjoint(evidence.recording.header.without)
    return UnclaimedGrowth(
        held=_held(evidence, gain, claims),
        line=_blamed_line(evidence, gain, taken),
        is_in_python=_is_in_python(evidence, gain, claims),
        all_was_looked_for=not (a_probe_was_off or a_rule_failed),
    )


def nameless_claim(kind: str, growth: UnclaimedGrowth, evidence: Evidence) -> Claim:
    """Return the claim for growth whose holder has no name. The ledger leaves it unexplained."""
    counts = [census.types for _, census in evidence.censuses if census.types is not None]
    multiplied: Counter[str] = Counter()
    if counts:
        multiplied = Counter(counts[-1]) - Counter(counts[0])
    facts = Nameless(evidence.points[-1].knows_malloc, dict(multiplied.most_common(_MOST_TYPES)), growth.line)
    allocations = [line for window in evidence.windows for line in window.allocations or []]
    site = growth.site or evidence.step_site
    if allocations:
        site = max(allocations, key=lambda line: line.bytes).site
    cause = Cause(kind, site, None, facts, NamelessAction.LOOK_AT_LIBRARIES)
    return Claim(cause=cause, owner="unexplained", held=growth.held)


def _held(evidence: Evidence, gain: float, claims: list[Claim]) -> Series:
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


def _blamed_line(evidence: Evidence, gain: float, taken: set[Site | None]) -> BlamedLine | None:
    """Return the line that keeps this gain, and is no other finding's if that can be."""
    windows = evidence.growing_windows
    lines = [line for window in windows for line in window.lines]
    growth = sum(window.growth for window in windows)
    steps = sum(window.steps for window in windows)

    # A line that replaces a buffer of varying size ends a short window up or down by chance.
    # So a line that gains steadily, at the run's own rate, comes first.
    steady = [line for line in lines if abs(line.bytes) > thresholds.STEADY_LINE_TIMES_ITS_SWING * line.swing]
    gains = _without_temporaries(steady, growth)
    due = gain / evidence.span * steps
    least, most = thresholds.LINE_RATE_RANGE
    candidates = [site for site, kept in gains.items() if least * due < kept < most * due and site not in taken]
    if not candidates:  # Failing that, it is the one with this share of the windows' growth.
        gains = _without_temporaries(lines, growth)
        due = gain / evidence.gain * growth
        candidates = [site for site, kept in gains.items() if kept >= thresholds.LEAST_LINE_SHARE * due]
    if not candidates:
        return None
    site = min(candidates, key=lambda site: (site in taken, abs(gains[site] - due)))
    only_waits = bool(_ONLY_WAITS.fullmatch(evidence.code.line(site)))
    return BlamedLine(site, steps, min(gains[site], growth), growth, only_waits)


def _without_temporaries(lines: list[records.WindowLine], growth: float) -> dict[Site, int]:
    """Return what each line kept. A temporary is charged to one line and credited to another, so they cancel."""
    totals: Counter[Site] = Counter()
    for line in lines:
        totals[line.site] += line.bytes
    gains = {site: total for site, total in totals.items() if total > 0}
    if not gains:
        return gains
    credits = [-total for total in totals.values() if total < -thresholds.LEAST_CREDIT_SHARE * growth]
    for credit in sorted(credits, reverse=True):
        gains[_maker_of_a_temporary(credit, gains)] -= credit
    return gains


def _maker_of_a_temporary(freed: int, gains: dict[Site, int]) -> Site:
    """Return the line whose gain is nearest to what another line freed. One that gained too little comes last."""

    def distance(site: Site) -> int:
        if gains[site] < thresholds.TEMPORARY_MATCH_SHARE * freed:
            return abs(gains[site] - freed) + freed
        return abs(gains[site] - freed)

    return min(gains, key=distance)
