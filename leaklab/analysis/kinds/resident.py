"""Resident memory that grows while live bytes do not: free memory that malloc keeps, and mappings outside malloc."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kinds import pipelines
from leaklab.analysis.ledger import free_bytes, kept_while_filling
from leaklab.analysis.series import trend
from leaklab.analysis.series.timeline import Point
from leaklab.analysis.source import Site
from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Finding, place
from leaklab.model.units import MB, size
from leaklab.recording.lines import Record

_LEAST_KEPT, _SHARE_OF_RESIDENT, _LEAST_AS_A_LEAK = 96 * MB, 0.1, 256 * MB
_LEAST_MAPPED = 24 * MB
_POOL_FIX = "TensorFlow's CPU pool never shrinks. Start the job with TF_ENABLE_ONEDNN_OPTS=0, or use fewer shapes."


@dataclass
class ResidentGrowth:
    finding: Finding
    trend: trend.Trend
    is_leak: bool


def _gap(point: Point) -> float:
    return point.sample.get("anon", 0) - point.live - point.sample.get("own", 0)


def fragmentation(evidence: Evidence, spike_bytes: float, survivor: Finding | None) -> ResidentGrowth | None:
    points = evidence.points
    if len(points) < trend.FEWEST_POINTS or "malloc_used" not in points[0].sample:
        return None
    first = points[0]
    # Bytes that the job used earlier and will use again, as in a buffer that drains, are not lost to it.
    needed = np.maximum.accumulate([point.live for point in points])
    kept = [
        (point.step, min(_gap(point) - _gap(first), free_bytes(point) - free_bytes(first)) - (most - point.live))
        for point, most in zip(points, needed, strict=True)
    ]
    fitted = trend.fit(kept, _LEAST_KEPT / 3)
    amount = float(np.median([value for _, value in kept[-max(len(kept) // 10, 3) :]]))
    if early := kept_while_filling(evidence):
        first, amount = early[0], amount + early[1]
    # What a spike leaves behind belongs to the spike, and one that comes again leaves a little more.
    large = amount - 2 * spike_bytes >= max(_LEAST_KEPT, _SHARE_OF_RESIDENT * points[-1].rss)
    # Beside a container that grows, it is the larger part of a fault that is known to be there.
    least = min(max(_LEAST_KEPT / 3, survivor.bytes or 0), _LEAST_KEPT) if survivor else _LEAST_KEPT
    mounting = fitted.growing and amount > max(least, 2 * spike_bytes)
    if not (large or mounting):
        return None
    last, trimmed = points[-1], evidence.freed("trim")
    in_pool = last.sample.get("pool_reserved", 0) - last.sample.get("pool_used", 0) > 0.6 * free_bytes(last)
    fix = _POOL_FIX if in_pool else _malloc_fix(evidence.recording.environment)
    finding = finding_at(
        _busiest_line(evidence, survivor),
        "fragmentation",
        f"{size(amount)} has been freed, and the allocator keeps it from the system.",
        fix,
        "TensorFlow's CPU pool" if in_pool else "malloc",
        f"Memory in use went from {size(first.live)} to {size(last.live)}, "
        f"and resident memory from {size(first.rss)} to {size(last.rss)}.",
        f"{size(early[1])} of it piled up before the first step, while the pipeline filled." if early else "",
        f"Small objects that stay between the freed ones pin them: {survivor.holder}." if survivor else "",
        f"malloc_trim gave back {size(trimmed)}." if trimmed is not None else "",
        "The line shown is where most memory comes and goes; no line holds these bytes.",
    )
    finding.bytes = round(amount)
    finding.bytes_per_step = round(fitted.rate) if fitted.growing else None
    finding.confirmed = trimmed is not None and trimmed > 0.5 * amount
    if fitted.growing and not survivor and (writing := pipelines.first_pass(evidence)):
        return _until_the_cache_is_written(finding, fitted, evidence, *writing)
    return ResidentGrowth(finding, fitted, fitted.growing and amount >= _LEAST_AS_A_LEAK)


def _until_the_cache_is_written(
    finding: Finding, fitted: trend.Trend, evidence: Evidence, cache: Record, last_step: int
) -> ResidentGrowth:
    """The stages ahead of a cache, which decode and free large buffers on many threads, run in the first pass alone."""
    to_come = fitted.rate * (last_step - evidence.end)
    finding.ceiling_bytes = round((finding.bytes or 0) + to_come)
    finding.evidence.insert(
        0,
        f"It still grows, while the first pass writes the cache at {place(*cache['site'])}. The ceiling assumes that "
        f"it ends with that pass, by step {last_step:,}: a longer run would tell.",
    )
    return ResidentGrowth(finding, replace(fitted, shape="slowing", to_come=to_come), False)


def _malloc_fix(environment: dict[str, str]) -> str:
    name = environment.get("malloc", "")
    if "tcmalloc" in name:
        return "Start the job with TCMALLOC_RELEASE_RATE=10, so that tcmalloc gives free pages back sooner."
    if "jemalloc" in name:
        return "Start the job with MALLOC_CONF=background_thread:true,dirty_decay_ms:1000."
    if "MALLOC_MMAP_THRESHOLD_" in environment and "MALLOC_ARENA_MAX" in environment:
        return "glibc's malloc is already tuned here. Preload tcmalloc or jemalloc, or make fewer large temporaries."
    return "Start the job with MALLOC_MMAP_THRESHOLD_=65536 and MALLOC_ARENA_MAX=2, or preload tcmalloc or jemalloc."


def _busiest_line(evidence: Evidence, survivor: Finding | None) -> Site | None:
    if survivor is not None and survivor.file:
        return [survivor.file, survivor.line]
    stages = evidence.recording.stages
    largest_element = max((stage["element_bytes"] or 0 for stage in stages), default=0)

    def weight(stage: dict) -> float:
        held = max(point.sample.get("stages", {}).get(str(stage["id"]), (0,))[0] for point in evidence.points)
        if stage["op"] == "shuffle":  # Elements of unknown size are taken to be like the largest that are known.
            return held or (stage["element_bytes"] or largest_element) * (stage["capacity"] or 1)
        return held or stage["element_bytes"] or 0

    largest = max((stage for stage in stages if stage["site"] and not stage["on_disk"]), key=weight, default=None)
    return largest["site"] if largest else evidence.step_site


def _outside(point: Point, counter: str) -> float:
    return point.sample.get(counter, 0) - point.live - point.sample.get("own", 0) - free_bytes(point)


def outside_malloc(evidence: Evidence) -> ResidentGrowth | None:
    """Address space must grow too: an array of zeros that becomes resident as it is written is no leak."""
    points = evidence.points
    if not points or "malloc_used" not in points[0].sample:
        return None
    fitted = trend.fit([(p.step, _outside(p, "rss")) for p in points], _LEAST_MAPPED)
    mapped = trend.fit([(p.step, _outside(p, "mapped")) for p in points], _LEAST_MAPPED)
    if not (fitted.growing and mapped.growing and mapped.rate > 0.7 * fitted.rate):
        return None
    if evidence.growth.growing and evidence.growth.rate > fitted.rate:
        return None
    threads = max(evidence.groups("threads"), key=lambda group: group.alive.added, default=None)
    if threads is not None and evidence.multiplies(threads.alive, 20):
        summary = f"{threads.alive.last:,.0f} threads started here never ended, and each keeps its stack."
        finding = finding_at(threads.record["site"], "thread", summary, "End and join each thread.", "threads")
    else:
        lines = [line for window in evidence.windows for line in window["lines"] if line.get("mapped", 0) > 0]
        site = max(lines, key=lambda line: line["mapped"])["site"] if lines else evidence.step_site
        summary = "Memory that is mapped directly, outside malloc, keeps growing."
        finding = finding_at(site, "native", summary, "Close each mmap or shared-memory block after use.", None)
    finding.bytes, finding.bytes_per_step = round(fitted.rise), round(fitted.rate)
    return ResidentGrowth(finding, fitted, True)
