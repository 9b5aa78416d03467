"""Shares the measured growth among the claims. None is given more than some measurement bears out."""

from __future__ import annotations

from leaklab.analysis import corroboration, thresholds
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import Evidence


def share(claims: list[Claim], evidence: Evidence) -> float:
    """Set each claim's scale and gain, and return the gain that none of them can account for."""
    asked = {claim: evidence.gain_of(claim.held) for claim in claims if not claim.from_the_start}
    asked = {claim: gain for claim, gain in asked.items() if gain > 0}
    measured = {}
    corroborated = {}
    for claim, gain in asked.items():
        claim.is_refuted = _is_refuted(claim)
        measured[claim], corroborated[claim] = _bounds(claim, gain, evidence)
        claim.scale = 0.0
        if claim.basis is Basis.SIZED:
            claim.scale = measured[claim]
        claim.gain = claim.scale * gain

    left = evidence.gain - sum(claim.gain for claim in asked)
    left = _serve(measured, asked, left)
    counted = {claim: most for claim, most in corroborated.items() if not claim.is_last_resort}
    left = _serve({claim: min(most, 1.0) for claim, most in counted.items()}, asked, left)
    left = _serve(counted, asked, left)
    left = _serve(corroborated, asked, left)
    return max(left, 0.0)


def _is_refuted(claim: Claim) -> bool:
    release = claim.release
    if release is None or not release.can_refute:
        return False
    return release.bytes < thresholds.CONFIRMING_SHARE * claim.held.last


def _bounds(claim: Claim, asked: float, evidence: Evidence) -> tuple[float, float]:
    """Return two scales of a claim: the one that was measured, and the largest that is corroborated."""
    release = claim.release
    weighed = 0.0
    if release is not None and (release.can_confirm or claim.is_refuted):
        weighed = max(release.bytes, 0) / max(claim.held.last, 1)
    if claim.is_refuted:
        return weighed, weighed
    measured = min(max(evidence.gain_of(claim.measured) / asked, 0.0), 1.0)
    if claim.basis is Basis.GUESSED:
        return measured, measured
    most = max(measured, weighed, corroboration.most_gain(claim, evidence) / asked)
    if claim.basis is Basis.SIZED and most < thresholds.SIZING_MISSES_TIMES:
        return measured, measured  # So a holder has one size wherever it is shown.
    return measured, most


def _serve(most_scale: dict[Claim, float], asked: dict[Claim, float], left: float) -> float:
    """Hand out bytes in proportion to what the claims ask, each up to its largest scale. Returns what is left."""
    while left > 1:
        waiting = [claim for claim, most in most_scale.items() if claim.scale < most - 1e-9]
        if not waiting:
            break
        total = sum(asked[claim] for claim in waiting)
        room = min(most_scale[claim] - claim.scale for claim in waiting)
        step = min(left / total, room)
        for claim in waiting:
            claim.scale += step
            claim.gain = claim.scale * asked[claim]
        left -= step * total
    return left
