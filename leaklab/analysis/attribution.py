"""Gathers the claims on the growth, joins those that are one story, and shares the growth among them."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import holders, origins, thresholds
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import HolderHistory
from leaklab.analysis.rules import Rules
from leaklab.analysis.sharing import share
from leaklab.analysis.symptoms import containers, native_owners, unclaimed, window_lines
from leaklab.analysis.symptoms.native_owners import OwnedGrowth
from leaklab.analysis.symptoms.unclaimed import UnclaimedGrowth
from leaklab.model.result import place
from leaklab.model.site import Site

_MOST_DETAILS_WITH_SIBLINGS = 3


@dataclass(frozen=True)
class Keeper:
    """The container that keeps a claim's objects alive."""

    path: str
    filled_at: Site | None

    def sentence(self) -> str:
        if self.filled_at is None:
            return f"{self.path} keeps them."
        return f"{self.path} keeps them, filled at {place(*self.filled_at)}."


@dataclass(frozen=True)
class SecondKeeper:
    """Another container of the same objects."""

    path: str

    def sentence(self) -> str:
        return f"{self.path} keeps some too."


@dataclass(frozen=True)
class ThreadLocal:
    """A `threading.local` that grows with the threads."""

    path: str

    def sentence(self) -> str:
        return f"Each has its own values in {self.path}."


@dataclass(frozen=True)
class OwnedObjects:
    """Objects that are alive only because the claim's objects are, such as a model's functions."""

    owner: str
    owned: str

    def sentence(self) -> str:
        return f"Each {self.owner} keeps the {self.owned}s that were traced for it."


@dataclass(frozen=True)
class Sibling:
    """Another container that the same line fills."""

    path: str | None

    def sentence(self) -> str:
        return f"The same line fills {self.path}, which is counted with it."


def settle(rules: Rules) -> list[Claim]:
    """Return all claims, each with its share of the growth."""
    evidence = rules.evidence
    claims = _without_the_owned(rules.ask_all(lambda kind: kind.claims()))
    claims += rules.guard("containers", _claims_of_containers, claims, rules) or []
    left = share(claims, evidence)
    owned = rules.guard("native owners", _claims_of_native_owners, left, claims, rules) or []
    claims += owned
    left -= sum(claim.gain for claim in owned)
    if not evidence.ongoing or left <= thresholds.LEAST_UNCLAIMED_SHARE * evidence.gain:
        return claims
    if rest := rules.guard("unclaimed growth", _claim_on_the_rest, left, claims, rules):
        claims.append(rest)
    return claims


def claim_of_container(holder: HolderHistory, rules: Rules) -> Claim | None:
    """Return the claim of one growing container, under the kind that explains it."""
    container = containers.examine(holder, rules.evidence)
    cause = rules.ask_in_turn(lambda kind: kind.explain_container(container))
    if cause is None:
        return None
    return containers.claim(container, cause, rules.evidence)


def _without_the_owned(claims: list[Claim]) -> list[Claim]:
    """Fold claims into the one that owns their objects. A model that stays keeps its functions, and is the fault."""
    owner = next((claim for claim in claims if claim.owns), None)
    if owner is None:
        return claims
    owned = [claim for claim in claims if set(claim.objects) & set(owner.owns)]
    owned = [claim for claim in owned if claim.survival <= thresholds.OUTLIVES_TIMES * owner.survival]
    if owned:
        owner.cause.remarks.append(OwnedObjects(owner.objects[0], owner.owns[0]))
    for part in owned:
        owner.take_in(part.held, part.measured)
        owner.lines += part.sites
        owner.objects += part.objects
    return [claim for claim in claims if claim not in owned]


def _claims_of_containers(claims: list[Claim], rules: Rules) -> list[Claim]:
    """Add each growing container to the claim whose objects it keeps, and return claims for the other containers."""
    evidence = rules.evidence
    of_containers = []
    for holder in sorted(holders.growing(evidence.censuses), key=lambda holder: -holder.length.added):
        if taker := _claim_that_takes_in(holder, claims, evidence):
            _take_in(taker, holder, evidence)
        elif own := claim_of_container(holder, rules):
            of_containers.append(own)
    for claim in claims:
        _name_what_pins_its_graphs(claim, evidence)
    return _joined_by_line(of_containers)


def _name_what_pins_its_graphs(claim: Claim, evidence: Evidence) -> None:
    """Name a holder that was found too late to be seen growing, if it keeps as many graphs as have piled up."""
    if "graph" not in claim.objects or claim.count is None or claim.cause.keeper or not evidence.censuses:
        return
    _, census = evidence.censuses[-1]
    least = max(thresholds.FEWEST_PINNED_GRAPHS, thresholds.PINNED_GRAPHS_SHARE * claim.count.last)
    pinning = [
        record for record in census.holders if record.role == "library" and record.keeps.get("graph", 0) >= least
    ]
    if pinning:
        innermost = max(pinning, key=lambda record: (record.keeps["graph"], len(record.path)))
        claim.cause.holder = innermost.path
        claim.cause.keeper = Keeper(innermost.path, None)


def _claim_that_takes_in(holder: HolderHistory, claims: list[Claim], evidence: Evidence) -> Claim | None:
    """Return the claim whose objects a container keeps. A list of iterators is a finding about iterators."""
    about_its_items = [claim for claim in claims if any(map(holder.gains, claim.objects))]
    if not about_its_items:
        return None
    claim = max(about_its_items, key=lambda claim: (bool(claim.owns), evidence.gain_of(claim.held)))
    own_gain = evidence.gain_of(containers.bytes_of(holder, evidence))
    if own_gain > thresholds.CONTAINER_OUTWEIGHS_SHARE * evidence.gain and not claim.outranks_containers:
        return None
    return claim


def _take_in(claim: Claim, holder: HolderHistory, evidence: Evidence) -> None:
    """Count a container's bytes with a claim, and name it as what keeps the claim's objects."""
    cause = claim.cause
    held = containers.bytes_of(holder, evidence)
    claim.take_in(held, measured=held)
    if holder.is_thread_local:
        cause.remarks.append(ThreadLocal(holder.path))
        return
    if cause.keeper:
        cause.remarks.append(SecondKeeper(holder.path))
        return
    cause.holder = holder.path
    container = containers.examine(holder, evidence)
    cause.keeper = Keeper(holder.path, container.filled_at)
    claim.lines += origins.of_values_on(container.filled_at, evidence.code)
    if cap := container.cap:
        claim.finite = True
        if cap.capacity:
            claim.ceiling = claim.held.at(holder.last_step) * cap.capacity / (cap.length or 1)


def _joined_by_line(claims: list[Claim]) -> list[Claim]:
    """Make one claim of the containers that one line fills, as it does the lists in a dict of metrics."""
    joined: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: -claim.held.last):
        if larger := next((other for other in joined if _are_siblings(other, claim)), None):
            _add_sibling(larger, claim)
        else:
            joined.append(claim)
    return joined


def _are_siblings(one: Claim, other: Claim) -> bool:
    site = one.cause.site
    if site is None or not site.line:
        return False
    return (one.cause.kind, site, one.finite) == (other.cause.kind, other.cause.site, other.finite)


def _add_sibling(claim: Claim, sibling: Claim) -> None:
    claim.take_in(sibling.held, sibling.measured)
    claim.may_hold_more = claim.may_hold_more or sibling.may_hold_more
    if claim.ceiling:
        claim.ceiling += sibling.ceiling or 0
    if claim.release and claim.release.bytes and sibling.release:
        claim.release = claim.release.plus(sibling.release)
    claim.is_bookkeeping = claim.is_bookkeeping and sibling.is_bookkeeping
    if len(claim.cause.details()) < _MOST_DETAILS_WITH_SIBLINGS:
        claim.cause.remarks.append(Sibling(sibling.cause.holder))


def _claims_of_native_owners(left: float, claims: list[Claim], rules: Rules) -> list[Claim]:
    """Name the native code behind each claim, and return claims for the owners that are behind none."""
    evidence = rules.evidence
    owned: list[Claim] = []
    for owner in native_owners.find(evidence):
        if owner.gain < thresholds.LEAST_UNCLAIMED_SHARE * evidence.gain:
            continue
        if claim := native_owners.claim_that_has(owner, claims):
            claim.cause.native = owner
            if owner.kind == claim.cause.kind:
                claim.cause.known = owner.known
            continue
        gain = min(owner.gain, left)
        is_unclaimed = evidence.ongoing and gain >= thresholds.SUSPECT_SHARE * owner.gain
        if not is_unclaimed or native_owners.may_be_anothers(owner, claims, evidence):
            continue
        held = unclaimed.held_of(evidence, gain, claims + owned)
        if claim := _claim_of_an_owner(OwnedGrowth(owner, native_owners.line_of(owner, evidence), held), rules):
            claim.gain = gain
            owned.append(claim)
            left -= gain
    return owned


def _claim_of_an_owner(growth: OwnedGrowth, rules: Rules) -> Claim | None:
    claim = rules.ask_in_turn(lambda kind: kind.explain_native_owner(growth))
    if claim is not None:
        claim.cause.native = growth.owner
        claim.cause.known = growth.owner.known
    return claim


def _claim_on_the_rest(gain: float, claims: list[Claim], rules: Rules) -> Claim | None:
    growth = unclaimed.find(rules.evidence, gain, claims, a_rule_failed=rules.any_failed)
    if growth is None or not _is_a_fault_of_its_own(growth, gain, claims, rules.evidence):
        return None
    claim = rules.ask_in_turn(lambda kind: kind.explain_unclaimed(growth))
    if claim is not None:
        claim.gain = gain
    return claim


def _is_a_fault_of_its_own(growth: UnclaimedGrowth, gain: float, claims: list[Claim], evidence: Evidence) -> bool:
    """Whether the rest is too large to be the overhead of the named holders, or was traced to a line of none."""
    if gain > thresholds.UNCLAIMED_SHARE_OF_ITS_OWN * evidence.gain:
        return True
    line = growth.line
    if line is None or not (line.is_plain and line.keeps_the_rate):
        return False
    if any(line.site in claim.sites for claim in unclaimed.large_claims(claims, evidence)):
        return False
    # A holder's items may be made anywhere, so the windows must show its bytes on other lines beside this one.
    claimed = evidence.gain - gain
    others = {other.site for other in evidence.window_lines} - {line.site}
    return window_lines.charged(others, evidence) >= claimed - gain / 2
