"""Tests a claim against two measurements that know nothing of it: the steps' growth, and the traced lines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.symptoms import window_lines


@dataclass(frozen=True)
class JointGrowth:
    """The bytes that came in just those steps in which a count rose, over all the growth."""

    bytes: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.error < thresholds.JOINT_GROWTH_ERROR_SHARE * self.bytes

    @property
    def most(self) -> float:
        return self.bytes + self.error

    @property
    def likely_most(self) -> float:
        """One standard error above the fit. More would let a claim reach into a second fault."""
        return self.bytes + self.error / thresholds.STANDARD_ERRORS


def joint_growth(claim: Claim, evidence: Evidence) -> JointGrowth | None:
    """Fit what memory gained between samples to the steps and to what the claim's count gained.

    Return None if the count rises as evenly as the steps do, since the two then cannot be told apart.
    """
    points = [point for point in evidence.points if point.step >= evidence.start]
    if claim.count is None or len(points) < thresholds.FEWEST_POINTS:
        return None
    sampled = [point.step for point in points]
    gained = np.diff([float(point.in_use) for point in points])
    steps = np.diff(sampled).astype(float)
    counted = np.diff(claim.count.at_each(sampled))

    # What is left of each when its even part is taken out.
    uneven_count = counted - steps * (steps @ counted) / (steps @ steps)
    uneven_gain = gained - steps * (steps @ gained) / (steps @ steps)
    unevenness = uneven_count @ uneven_count
    if unevenness < max(1, thresholds.FEWEST_UNEVEN_SAMPLES * np.max(uneven_count**2)):
        return None
    bytes_each = (uneven_count @ uneven_gain) / unevenness
    variance = np.sum((uneven_gain - bytes_each * uneven_count) ** 2) / (len(gained) - 2)
    error_of_each = thresholds.STANDARD_ERRORS * np.sqrt(variance / unevenness)
    count = evidence.gain_of(claim.count)
    return JointGrowth(float(bytes_each * count), float(error_of_each * count))


def most_gain(claim: Claim, evidence: Evidence) -> float:
    """Return the most of the growth that a measurement gives this claim. It is 0 without any."""
    within_its_bound = claim.stretch * evidence.gain_of(claim.held)
    at_its_lines = min(window_lines.charged(claim.sites, evidence), within_its_bound)
    if claim.may_hold_more and not claim.shares_its_lines:  # What a line allocates by itself needs no other bound.
        at_its_lines = max(at_its_lines, window_lines.kept_by_plain_lines(claim.sites, evidence))
    joint = joint_growth(claim, evidence)
    if joint is None or not joint.is_clear:
        return at_its_lines
    if claim.may_hold_more and not _another_line_keeps_it(claim, joint.bytes, evidence):
        return max(at_its_lines, joint.likely_most)
    return max(at_its_lines, min(joint.likely_most, within_its_bound))


def could_hold(claim: Claim, rest: float, evidence: Evidence) -> bool:
    """Whether nothing that was measured rules out that a claim also holds much of the unclaimed `rest`."""
    if claim.is_refuted or claim.from_the_start or evidence.gain_of(claim.held) <= 0:
        return False
    if claim.count is not None and not evidence.multiplies(claim.count):
        return False
    much = claim.gain + thresholds.SUSPECT_SHARE * rest
    joint = joint_growth(claim, evidence)
    if joint is not None and joint.most < much:
        return False
    return claim.may_hold_more or claim.stretch * evidence.gain_of(claim.held) >= much


def _another_line_keeps_it(claim: Claim, gain: float, evidence: Evidence) -> bool:
    """Whether a rival was metered. Two things that are done once an epoch move together too."""
    others = {line.site for line in evidence.window_lines} - claim.sites
    return window_lines.kept_by_plain_lines(others, evidence) > thresholds.SUSPECT_SHARE * gain
