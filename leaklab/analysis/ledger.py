"""Splits the growth of resident memory among owners, so that the parts add up to it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from leaklab.analysis import attribution
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.timeline import Point, Timeline
from leaklab.analysis.series.trend import Array
from leaklab.analysis.suspect import Suspect
from leaklab.model.units import MB
from leaklab.recording.reader import Recording

OWNER_NAMES = {
    "graphs": "graphs",
    "datasets": "dataset stages",
    "arrays": "arrays",
    "tensors": "tensors",
    "python_objects": "Python objects",
    "native": "native memory",
    "kept_by_allocator": "free but kept by the allocator",
    "models": "models",
    "iterators": "iterators",
    "tapes": "tapes",
    "kernels": "kernel caches",
    "threads": "threads",
    "children": "child processes",
    "garbage": "garbage in cycles",
    "mapped_files": "code and mapped files",
    "first_touched": "allocated earlier, touched now",
    "not_resident": "allocated but not resident",
    "leaklab": "leaklab and other cells",
    "unexplained": "unexplained",
}

_FILLED_EARLY, _KEPT_EARLY = 32 * MB, 96 * MB
_FEWEST_WHILE_FILLING = 20


def free_bytes(point: Point) -> int:
    """What the allocators have taken from the system and not handed out."""
    sample = point.sample
    spare = (sample.get(f"{name}_reserved", 0) - sample.get(f"{name}_used", 0) for name in ("python", "pool"))
    return int(sample.get("malloc_free", 0) + sum(spare))


def kept_while_filling(evidence: Evidence) -> tuple[Point, float] | None:
    """Free memory that piled up bit by bit while a pipeline filled ahead of the first step, and where that began.

    What a spike leaves behind differs: it was in use all at once, or it came between two samples.
    """
    began = min((pipeline["t"] for pipeline in evidence.recording.all("pipeline")), default=None)
    if began is None or not evidence.points:
        return None
    early = [point for point in evidence.timeline.points if began <= point.t <= evidence.points[0].t]
    early = [point for point in early if "malloc_used" in point.sample and not point.sample.get("stale")]
    if len(early) < _FEWEST_WHILE_FILLING:
        return None
    first, last = early[0], early[-1]
    needed = max(max(point.live, point.sample.get("busy", 0)) for point in early)
    resident = last.sample.get("anon", 0) - first.sample.get("anon", 0) - (last.live - first.live)
    kept = min(resident, free_bytes(last) - free_bytes(first)) - (needed - last.live)
    largest_jump = np.diff([point.live + free_bytes(point) for point in early]).max()
    return (first, kept) if kept > max(_KEPT_EARLY, 4 * largest_jump) else None


def over_time(recording: Recording, timeline: Timeline) -> dict[str, list[float]]:
    """Each owner's growth at every point of the timeline."""
    evidence = Evidence(recording, timeline)
    return {owner: list(values) for owner, values in _rows(evidence, attribution.settle(evidence)).items()}


def totals(evidence: Evidence, suspects: list[Suspect]) -> dict[str, int]:
    """From the first step to the last, or from before a buffer that filled ahead of the first."""
    if len(evidence.points) < 2:
        return {}
    last = next(i for i, point in enumerate(evidence.timeline.points) if point is evidence.points[-1])
    rows = {owner: round(values[last]) for owner, values in _rows(evidence, suspects).items()}
    named = {owner: count for owner, count in rows.items() if count and owner != "unexplained"}
    return {**named, "unexplained": evidence.points[-1].rss - _baseline(evidence, suspects).rss - sum(named.values())}


def _baseline(evidence: Evidence, suspects: list[Suspect]) -> Point:
    first = evidence.points[0]
    if early := kept_while_filling(evidence):
        return early[0]
    if any(s.from_the_start and s.scale * s.held.at(evidence.first) > _FILLED_EARLY for s in suspects):
        return evidence.timeline.point_at(min(first.t, *(p["t"] for p in evidence.recording.all("pipeline"))))
    return first


def _rows(evidence: Evidence, suspects: list[Suspect]) -> dict[str, Array]:
    points = evidence.timeline.points
    if not evidence.points:
        return {"unexplained": np.zeros(len(points))}
    base = _baseline(evidence, suspects)

    def since_base(value: Callable[[Point], float]) -> Array:
        return np.array([value(point) - value(base) for point in points], dtype=np.float64)

    rows: dict[str, Array] = {}
    steps = [point.step for point in points]
    for suspect in suspects:
        before = suspect.held.at(evidence.first) if base is evidence.points[0] else 0.0
        rows[suspect.owner] = rows.get(suspect.owner, 0) + suspect.scale * (suspect.held.at_each(steps) - before)
    rows["children"] = since_base(lambda point: point.sample.get("children", 0))
    rows["mapped_files"] = since_base(lambda p: p.sample["rss"] - p.sample.get("anon", p.sample["rss"]))
    rows["leaklab"] = since_base(lambda point: point.sample.get("own", 0))
    if "malloc_used" in base.sample:
        gap = since_base(lambda point: point.sample.get("anon", 0) - point.live) - rows["leaklab"]
        free = since_base(free_bytes)
        rows["kept_by_allocator"] = np.clip(gap, np.minimum(free, 0), np.maximum(free, 0))
        beyond = gap - rows["kept_by_allocator"]
        rows["not_resident"] = np.minimum(beyond, 0)
        newly_mapped = since_base(lambda point: point.sample.get("mapped", 0) - point.live - free_bytes(point))
        rows["first_touched"] = np.where(newly_mapped < 0.5 * beyond, np.maximum(beyond, 0), 0)
    rows.pop("unexplained", None)
    rows["unexplained"] = since_base(lambda point: point.rss) - sum(rows.values())
    started = np.array([point.t >= base.t for point in points])
    return {owner: values * started for owner, values in rows.items() if owner == "unexplained" or values.any()}
