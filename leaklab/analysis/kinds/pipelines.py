"""tf.data: caches, buffers, and iterators left alive."""

from __future__ import annotations

import math

import numpy as np

from leaklab.analysis.evidence import Evidence, Group
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import Finding, place
from leaklab.model.units import KB, MB, counted, size
from leaklab.recording.lines import Record

_ENDLESS = -1
_IDLE_ITERATOR = 170 * KB
_PER_ELEMENT = 150  # What TensorFlow keeps beside each cached tensor.
_WORTH_A_LOOK = 8 * MB
_PASSES_ON = ("shuffle", "prefetch", "repeat", "take", "skip", "filter", "options", "shard")


def suspects(evidence: Evidence) -> list[Suspect]:
    found = []
    for pipeline in evidence.recording.latest("pipeline").values():
        for stage in pipeline["stages"]:
            if not stage["on_disk"] and not _shares_a_cache(stage, pipeline):
                found.append((_cache if stage["op"] == "cache" else _buffer)(stage, pipeline, evidence))
    leaked = [group for group in evidence.groups("iterators") if evidence.multiplies(group.alive)]
    # A dataset that several pipelines are built on is one holder.
    largest_last = sorted((suspect for suspect in found if suspect), key=lambda suspect: suspect.held.last)
    distinct = {(s.finding.holder, s.finding.file, s.finding.line, round(s.ceiling or 0, -6)): s for s in largest_last}
    return [*distinct.values(), *(_iterators(group, evidence) for group in leaked)]


def innocent(evidence: Evidence) -> list[str]:
    stages = evidence.recording.stages
    places = dict.fromkeys(place(*stage["site"]) for stage in stages if stage["on_disk"] and stage["site"])
    return [f"The cache at {where} is on disk, and holds no memory." for where in places]


def first_pass(evidence: Evidence) -> tuple[Record, int] | None:
    """A cache that is still being written to disk, and the step by which that ends, if its length is known."""
    passes = [
        (stage, math.ceil(stage["capacity"] / stage["per_step"]))
        for pipeline in evidence.recording.latest("pipeline").values()
        if evidence.points and pipeline["t"] <= evidence.points[0].t
        for stage in pipeline["stages"]
        if stage.get("unwritten") and stage["site"] and stage["capacity"] not in (None, _ENDLESS)
    ]
    return max((found for found in passes if found[1] > evidence.end), key=lambda found: found[1], default=None)


def _readings(stage: Record, evidence: Evidence) -> tuple[Series, Series]:
    key = str(stage["id"])
    held, count = (evidence.series(lambda p, i=i: p.sample.get("stages", {}).get(key, (0, 0))[i]) for i in (0, 1))  # type: ignore[misc]
    return held, count


def _upstream(stage: Record, pipeline: Record) -> list[Record]:
    """The chain of first inputs. Stages are listed from consumer to source."""
    chain = [stage]
    for other in pipeline["stages"]:
        if chain[-1]["inputs"][:1] == [other["id"]]:
            chain.append(other)
    return chain[1:]


def _shares_a_cache(stage: Record, pipeline: Record) -> bool:
    """A buffer of elements that come straight from a cache or from an array holds references, and no bytes."""
    source = next((above for above in _upstream(stage, pipeline) if above["op"] not in _PASSES_ON), None)
    return stage["op"] in _PASSES_ON and source is not None and source["op"] == "cache" and not source["on_disk"]


def _cache(stage: Record, pipeline: Record, evidence: Evidence) -> Suspect | None:
    held, count = _readings(stage, evidence)
    capacity, each = stage["capacity"], stage["element_bytes"]
    sized = held.values.max() > 0
    if sized:
        top = int(held.values.argmax())
        each = held.values[top] / max(count.values[top], 1) + _PER_ELEMENT
        if capacity not in (None, _ENDLESS) and count.values[top] == 0:
            each = held.values[top] / max(capacity, 1)
    elif count.last or not pipeline.get("measured"):
        most = capacity if capacity not in (None, _ENDLESS) else math.inf
        count = count if count.last else evidence.series(lambda point: min(point.step * stage["per_step"], most))
        held = count * (each or 10 * KB)
    else:
        return None
    recent = evidence.end - 0.15 * (evidence.end - evidence.first)
    filling = held.last > held.at(recent) or held.last < 0.9 * held.values.max()
    sources = [above["op"] for above in _upstream(stage, pipeline)]
    # A generator gives no sign of having an end, where files do.
    endless = filling and (capacity == _ENDLESS or (capacity is None and "from_generator" in sources))
    elements = count.last
    if not filling:
        ceiling, extent = held.last, ", and is full"
    elif capacity in (None, _ENDLESS) or not each:
        ceiling, extent = None, ", and its input has no end" if capacity == _ENDLESS else ", and is still filling"
    else:
        ceiling, extent = max(capacity * each, held.last), f", and has room for {capacity:,} ({size(capacity * each)})"
    fix = "Give cache() a file name so that it goes to disk, or cache before the step that makes elements large."
    if capacity == _ENDLESS:
        fix = "Put cache() before repeat(), or remove it: a cache of an endless dataset never stops growing."
    finding = finding_at(
        stage["site"] or pipeline["site"],
        "dataset-cache",
        f"cache() keeps {'' if sized else 'about '}{counted(elements, 'element')} in memory{extent}.",
        fix,
        "cache()",
        f"An element takes {size(each)}." if each else "",
        "" if sized else "TensorFlow gives no bytes for this pipeline, so its share is estimated from the steps.",
        "The length of its input is not known, so neither is its ceiling." if filling and capacity is None else "",
    )
    stretch = 1.3 if sized else 2 if each else math.inf
    found = Suspect("datasets", finding, held, sized, stretch, ceiling, finite=not endless)
    if not sized and not each:
        found.guessed, found.ceiling = True, None
        if capacity not in (None, _ENDLESS) and evidence.gain_of(count) > 0:
            found.ceiling = evidence.gain / evidence.gain_of(count) * capacity
    return _from_the_start(found, pipeline, evidence) if held.at(evidence.first) > 0.8 * held.last else found


def _buffer(stage: Record, pipeline: Record, evidence: Evidence) -> Suspect | None:
    held, count = _readings(stage, evidence)
    capacity, each = stage["capacity"], stage["element_bytes"]
    if held.values.max() > 0:
        # A buffer drains at the end of each pass, and what matters is its size when full.
        level = float(np.percentile(held.values, 90))
        at = int(np.abs(held.values - level).argmin())
        each = held.values[at] / count.values[at] if count.values[at] else each
        still_filling = evidence.ongoing and held.last >= level and evidence.gain_of(held) > 0.3 * level
        if still_filling:
            ceiling = max(capacity * each, held.last) if capacity and each else None
            finding = _buffer_finding(stage, pipeline, count.last, each)
            return Suspect("datasets", finding, held, True, 1.3, ceiling, finite=True)
        elements = count.values[at]
    elif not pipeline.get("measured") and capacity and each and stage["op"] in ("shuffle", "prefetch", "queue"):
        level, elements = capacity * each, capacity
        before = evidence.timeline.point_at(pipeline["t"]).live
        gained = evidence.series(lambda point: point.live - before)
        # A shuffle is full before it gives anything. The others fill as fast as their source outruns the steps.
        if stage["op"] != "shuffle" and evidence.ongoing and level > max(gained.last, 8 * _WORTH_A_LOOK):
            finding = _buffer_finding(stage, pipeline, gained.last / each, each)
            return Suspect("datasets", finding, gained, ceiling=level, finite=True, guessed=True)
    else:
        return None
    if level < _WORTH_A_LOOK:
        return None
    shape = Series(zip(held.steps, np.minimum(np.maximum.accumulate(held.values), level), strict=True))
    shape = shape if shape.last else Series([(evidence.first, level)])
    found = Suspect("datasets", _buffer_finding(stage, pipeline, elements, each), shape, True, 1.1, level, finite=True)
    return _from_the_start(found, pipeline, evidence)


def _buffer_finding(stage: Record, pipeline: Record, elements: float, each: float | None) -> Finding:
    holder, capacity = stage.get("inner", stage), stage["capacity"]
    op = holder["op"]
    fixes = {
        "cache": "Cache outside the function that opens each dataset, to a file, or not at all.",
        "queue": "Lower the queue's capacity and min_after_dequeue, or queue smaller elements.",
        "shuffle": "Shuffle before the step that makes elements large (file names, say), and keep a small buffer here.",
        "prefetch": "Prefetch two or three batches, or pass tf.data.AUTOTUNE.",
        "interleave": "Lower cycle_length, or the buffers of the datasets that it opens.",
    }
    of = f", of at most {capacity:,}" if capacity and capacity > 1.02 * elements else ""
    return finding_at(
        holder["site"] or pipeline["site"],
        "dataset-cache" if op == "cache" else "dataset-buffer",
        f"{op}() keeps a buffer of {counted(elements, 'element')}{of}." if elements else f"{op}() keeps a buffer.",
        fixes.get(op, "Lower num_parallel_calls or the batch size here."),
        f"{op}()",
        f"Each dataset that {stage['op']}() has open has one." if holder is not stage else "",
        f"An element takes {size(each)}." if each else "",
        "" if pipeline.get("measured") else "TensorFlow gives no bytes for this pipeline, so its size is estimated.",
    )


def _from_the_start(found: Suspect, pipeline: Record, evidence: Evidence) -> Suspect:
    """TensorFlow counts slices of an array, which cost nothing, so its figures are held to what the process gained."""
    if not evidence.points:
        return found
    before = evidence.timeline.point_at(pipeline["t"]).live
    later = [point.live for point in evidence.points if point.t >= pipeline["t"]] or [before]
    gained = float(np.percentile(later, 90)) - before
    found.from_the_start = True
    found.scale = min(max(gained / max(found.held.last, 1), 0.0), 1.0)
    if not pipeline.get("measured") and found.scale < 0.6:
        found.scale = 0.0
    return found


def _iterators(group: Group, evidence: Evidence) -> Suspect:
    pipeline = evidence.recording.latest("pipeline").get(str(group.record.get("pipeline")), {})
    stages = [stage for stage in pipeline.get("stages", []) if stage["op"] != "cache"]
    buffers = [
        max(_readings(stage, evidence)[0].values.max(), (stage["capacity"] or 0) * (stage["element_bytes"] or 0))
        for stage in stages
    ]
    largest: tuple[float, Record] = max(zip(buffers, stages, strict=True), key=lambda pair: pair[0], default=(0, {}))
    where = f" at {place(*largest[1]['site'])}" if largest[1].get("site") else ""
    finding = finding_at(
        group.record["site"] or pipeline.get("site"),
        "iterator",
        f"{counted(group.alive.last, 'dataset iterator')} made here are still alive, each with its buffers.",
        "Let each iterator go when its loop ends: keep it in a local variable, or make one and reuse it.",
        "iterators",
        f"The largest buffer of each is {largest[1]['op']}(){where}, with {size(largest[0])}." if largest[0] else "",
    )
    held = group.alive * (_IDLE_ITERATOR + sum(buffers))
    return Suspect("iterators", finding, held, stretch=math.inf, absorbs=["iterator"])
