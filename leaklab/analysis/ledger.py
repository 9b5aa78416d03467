"""Splits the growth of resident memory among owners, so that the parts add up to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.timeline import Point
from leaklab.analysis.series.trend import Array
from leaklab.analysis.symptoms.resident import kept_while_filling


@dataclass(frozen=True)
class Ledger:
    """Each owner's growth, from the first step or from before a buffer that filled ahead of it."""

    over_time: dict[str, Array]  # At every point of the timeline.
    totals: dict[str, int]  # At the last step. These are read off `over_time`.
    since: int = 0  # The step from which they count.


def ledger_of(evidence: Evidence, claims: list[Claim], collected: int) -> Ledger:
    """Return the ledger. Up to `collected` bytes that nothing else explains are garbage between two collections."""
    points = evidence.timeline.points
    if not evidence.points:
        return Ledger({"unexplained": np.zeros(len(points))}, {})
    base = _baseline(evidence, claims)
    rows = _rows(evidence, claims, base)
    if collected:
        waiting = np.clip(rows["unexplained"], 0, collected)
        rows["garbage"] = rows.get("garbage", 0) + waiting
        rows["unexplained"] = rows["unexplained"] - waiting
    if len(evidence.points) < 2:
        return Ledger(rows, {})
    last = next(index for index, point in enumerate(points) if point is evidence.points[-1])
    rounded = {owner: round(values[last]) for owner, values in rows.items() if owner != "unexplained"}
    totals = {owner: count for owner, count in rounded.items() if count}
    totals["unexplained"] = points[last].rss - base.rss - sum(totals.values())
    return Ledger(rows, totals, base.step)


def _baseline(evidence: Evidence, claims: list[Claim]) -> Point:
    """Return the point from which growth is counted."""
    if early := kept_while_filling(evidence):
        return early.began
    first = evidence.points[0]
    filled_early = [claim.scale * claim.held.at(evidence.first) for claim in claims if claim.from_the_start]
    if max(filled_early, default=0) > thresholds.FILLED_EARLY:
        first_pipeline = min(pipeline.t for pipeline in evidence.recording.pipelines)
        return evidence.timeline.point_at(min(first.t, first_pipeline))
    return first


def _rows(evidence: Evidence, claims: list[Claim], base: Point) -> dict[str, Array]:
    points = evidence.timeline.points

    def since_base(value: Callable[[Point], float]) -> Array:
        return np.array([value(point) - value(base) for point in points], dtype=np.float64)

    rows = _rows_of_claims(evidence, claims, base)
    rows["children"] = since_base(lambda point: point.sample.children)
    rows["mapped_files"] = since_base(lambda point: point.of_files)
    rows["leaklab"] = since_base(lambda point: point.sample.own)
    if base.knows_malloc:
        not_live = since_base(lambda point: point.anon - point.live) - rows["leaklab"]
        free = since_base(lambda point: point.free)
        rows["kept_by_allocator"] = np.clip(not_live, np.minimum(free, 0), np.maximum(free, 0))
        beyond = not_live - rows["kept_by_allocator"]
        rows["not_resident"] = np.minimum(beyond, 0)
        newly_mapped = since_base(lambda point: point.mapped - point.live - point.free)
        was_mapped_before = newly_mapped < thresholds.NEWLY_MAPPED_SHARE * beyond
        rows["first_touched"] = np.where(was_mapped_before, np.maximum(beyond, 0), 0)
    rows["kept_by_allocator"] = rows.get("kept_by_allocator", 0) + since_base(lambda point: point.sample.pinned_spare)
    rows["unexplained"] = since_base(lambda point: point.rss) - sum(rows.values())
    has_started = np.array([point.t >= base.t for point in points])
    return {owner: values * has_started for owner, values in rows.items() if owner == "unexplained" or values.any()}


def _rows_of_claims(evidence: Evidence, claims: list[Claim], base: Point) -> dict[str, Array]:
    steps = [point.step for point in evidence.timeline.points]
    rows: dict[str, Array] = {}
    for claim in claims:
        if claim.owner == "unexplained":  # That row is whatever the others leave.
            continue
        held = claim.held.at_each(steps)
        if base is evidence.points[0]:
            held = held - claim.held.at(evidence.first)
        rows[claim.owner] = rows.get(claim.owner, 0) + claim.scale * held
    return rows
