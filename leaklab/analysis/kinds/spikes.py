"""Memory that one phase or one input needs, and gives back."""

from __future__ import annotations

import itertools
import math
import statistics
from dataclasses import dataclass

import numpy as np

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.ledger import kept_while_filling
from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Ending, Finding, place
from leaklab.model.units import MB, counted, size
from leaklab.recording.lines import Record

_LEAST, _SHARE_OF_RESIDENT, _TIMES_THE_USUAL = 100 * MB, 0.1, 2.5
_LARGER_INPUT = 3
_MOST_FINDINGS = 3


@dataclass
class _Spike:
    surge: Record
    excess: float
    step: int


def working_set(evidence: Evidence) -> float:
    """What a usual step needs beyond the memory that is in use between steps."""
    between = evidence.series(lambda point: point.live)
    running = [point for point in evidence.timeline.points if evidence.first < point.step <= evidence.end]
    highs: dict[int, float] = {}
    # A thinned sample has the peak of very many steps, which is no usual one's.
    for point in [point for point in running if "merged" not in point.sample] or running:
        high = max(point.peak - point.rss, max(point.sample.get("busy", 0), point.live) - between.at(point.step))
        highs[point.step] = max(highs.get(point.step, 0), high)
    return float(np.percentile(list(highs.values()), 70)) if highs else 0.0


def fatal_surge(evidence: Evidence, ending: Ending) -> Record | None:
    """The rise in the middle of which the job died."""
    last = max(evidence.recording.latest("surge").values(), key=lambda surge: surge["t"], default=None)
    died = ending.how in ("signal", "lost") or "MemoryError" in (ending.detail or "")
    if last is None or not died or last["top"] - last["base"] < _LEAST:
        return None
    in_the_last_step = evidence.timeline.step_at(last["start"]) == evidence.timeline.steps
    return last if last["open"] or in_the_last_step or in_one_call(evidence) is last else None


def in_one_call(evidence: Evidence) -> Record | None:
    """The rise of a run that has made no steps, if it lies inside a call into TensorFlow that has not returned."""
    last = max(evidence.recording.latest("surge").values(), key=lambda surge: surge["t"], default=None)
    if evidence.timeline.clocks or last is None or last["clock"] is None:
        return None
    returned = evidence.timeline.point_at(last["start"]).sample.get("clocks", {}).get(str(last["clock"]), 0)
    return last if evidence.timeline.counts.get(str(last["clock"]), 0) <= returned else None


def findings(evidence: Evidence, ending: Ending) -> list[Finding]:
    if evidence.recording.header.get("mode") in ("attach", "mprof"):
        return _seen_from_outside(evidence)
    usual, fatal = working_set(evidence) if evidence.timeline.clocks else 0.0, fatal_surge(evidence, ending)
    by_line: dict[str, list[_Spike]] = {}
    early = kept_while_filling(evidence)
    for surge in evidence.recording.latest("surge").values():
        before = evidence.timeline.point_at(surge["start"] - 0.03)
        after = next((p for p in evidence.points if p.t >= surge["t"] - 0.05), evidence.timeline.points[-1])
        step = before.step if evidence.timeline.clocks else 0
        lasting = 0 if surge is fatal else max(after.live - before.live, 0)
        need = surge["top"] - surge["base"] - lasting - (early[1] if early and not step and surge is not fatal else 0)
        if need - usual >= max(_LEAST, _SHARE_OF_RESIDENT * before.rss) and need > _TIMES_THE_USUAL * usual:
            by_line.setdefault(str(surge["site"]), []).append(_Spike(surge, need - usual, step))
    # With hardly a step to compare with, a rise that ends well is simply what the program needs.
    if evidence.timeline.clocks and evidence.timeline.steps < 3 and fatal is None:
        return []
    found = [_finding(spikes, evidence, usual, fatal) for spikes in by_line.values()]
    return sorted(found or _unseen(evidence, usual), key=lambda finding: -(finding.bytes or 0))[:_MOST_FINDINGS]


def _unseen(evidence: Evidence, usual: float) -> list[Finding]:
    """A peak that only the kernel's own mark caught, since it came and went between two looks."""
    points = [point for point in evidence.timeline.points if point.step >= evidence.first]
    surges = evidence.recording.latest("surge").values()
    peaks = [
        (point.peak - max(before.rss, point.rss) - usual, point)
        for before, point in itertools.pairwise(points)
        if not any(surge["start"] <= point.t and surge["t"] >= before.t for surge in surges)
    ]
    excess, point = max(peaks, key=lambda pair: pair[0], default=(0, None))
    if point is None or excess < max(_LEAST, _SHARE_OF_RESIDENT * point.rss, (_TIMES_THE_USUAL - 1) * usual):
        return []
    summary = f"Near {evidence.timeline.unit} {point.step:,}, memory rose {size(excess)} above the usual for a moment."
    fix = "Look at what ran, and on what input, around that step."
    finding = finding_at(evidence.step_site, "phase-spike", summary, fix, None, "It was too brief to tie to a line.")
    finding.bytes = round(excess)
    return [finding]


def _finding(spikes: list[_Spike], evidence: Evidence, usual: float, fatal: Record | None) -> Finding:
    top = max(spikes, key=lambda spike: spike.excess)
    surge = top.surge
    clock = evidence.clocks.get(str(surge["clock"]))
    needs = f"needs {size(top.excess)} more than a usual step"
    outlier = _outlier(surge["shapes"], _comparable_shapes(surge, clock, evidence))
    in_the_model = clock is not None and clock["kind"] != "keras" and clock["site"] == surge["site"]
    in_training = in_the_model and clock is not None and clock.get("phase") == "train" and top.step > evidence.first + 2
    if surge is fatal and top.step == 0:
        kind, summary = (
            "phase-spike",
            f"The job died in {_phase(top, clock, evidence)}, {size(top.excess)} into a rise.",
        )
        fix = "Lower the batch size, the input length or the model's width: this is what one step needs, and no leak."
    elif outlier or in_training:
        kind, summary = "outlier-input", f"One input {needs}{f': {outlier}' if outlier else ''}."
        fix = "Cut or split inputs to a fixed size, or filter out the longest."
    else:
        phase = _phase(top, clock, evidence)
        kind, summary = "phase-spike", f"{phase[0].upper()}{phase[1:]} {needs}."
        fix = "Do this work in pieces no larger than a training batch."
    steps = ", ".join(f"{step:,}" for step in sorted({spike.step for spike in spikes})[:6])
    when = "before the first step ended" if steps == "0" else f"near step{'s' * (', ' in steps)} {steps}"
    callers = [place(*site) for site in surge["stack"][1:4]]
    usual_shapes = next((c["shapes"][0] for c in evidence.timeline.clocks if c.get("shapes")), None)
    beside = f", where a step has {_shown(usual_shapes)}" if usual_shapes else ""
    finding = finding_at(
        surge["site"],
        kind,
        summary,
        fix,
        clock["name"] if clock else None,
        f"It was seen {'once' if len(spikes) == 1 else counted(len(spikes), 'time')}, {when}.",
        f"It had {_shown(surge['shapes'])}{beside}." if surge["shapes"] and not outlier else "",
        _buffers_that_fill(evidence) if surge is fatal and top.step == 0 else "",
        f"It was called from {', '.join(callers)}." if callers else "",
        f"A usual step needs {size(usual)} beyond what stays between steps." if usual > MB else "",
    )
    finding.bytes = round(top.excess)
    return finding


def _buffers_that_fill(evidence: Evidence) -> str:
    stages = [
        s for pipeline in evidence.recording.all("pipeline") if not pipeline["measured"] for s in pipeline["stages"]
    ]
    unsized = [s for s in stages if s["op"] == "shuffle" and s["site"] and s["element_bytes"] is None]
    where = ", ".join(dict.fromkeys(place(*stage["site"]) for stage in unsized))
    return f"The shuffle at {where} also fills in the first step, and its size could not be measured." if where else ""


def _comparable_shapes(surge: Record, clock: Record | None, evidence: Evidence) -> list[Record]:
    """The inputs that the same code usually gets."""
    if clock is not None:
        return list(clock.get("shapes", []))
    if not evidence.timeline.clocks or evidence.timeline.step_at(surge["start"]) == 0:
        return []
    stepping = evidence.code.function_around(evidence.step_site)
    inside = any(evidence.code.function_around(site) is stepping for site in surge["stack"])
    return list(evidence.timeline.clocks[0].get("shapes", [])) if inside else []


def _outlier(shapes: Record, seen: list[Record]) -> str | None:
    for name, shape in sorted(shapes.items(), key=lambda item: -math.prod(item[1])):
        others = sorted((known[name] for known in seen if name in known), key=math.prod)
        if others and math.prod(shape) >= _LARGER_INPUT * math.prod(middle := others[(len(others) - 1) // 2]):
            return f"`{name}` had shape {shape}, where {middle} is usual"
    return None


def _phase(spike: _Spike, clock: Record | None, evidence: Evidence) -> str:
    function = evidence.code.function_around(spike.surge["site"])
    name = clock["name"] if clock and clock["kind"] == "function" and function is None else function and function.name
    named = f" ({name})" if name else ""
    phase = evidence.timeline.phase_of.get(str(clock["id"])) or clock.get("phase") if clock else None
    if spike.step == 0:
        is_a_step = phase in ("train", "step") or spike.surge is in_one_call(evidence)
        return f"the first step{named}" if is_a_step else f"the set-up{named}"
    beside_keras = clock and not clock.get("phase") and "eval" in evidence.timeline.phase_of.values()
    names = {"eval": "evaluation", "predict": "prediction", "checkpoint": "saving a checkpoint"}
    return f"{names.get('eval' if beside_keras else phase or '', 'one phase')}{named}"


def _shown(shapes: Record) -> str:
    largest = sorted(shapes.items(), key=lambda item: -math.prod(item[1]))[:2]
    return " and ".join(f"`{name}` of shape {shape}" for name, shape in largest)


def _seen_from_outside(evidence: Evidence) -> list[Finding]:
    points = evidence.timeline.points
    if len(points) < 10:
        return []
    usual = statistics.median(point.peak for point in points)
    top = max(points, key=lambda point: point.peak)
    excess = top.peak - max(usual, min((point.rss for point in points if point.t >= top.t), default=top.peak))
    if excess < max(_LEAST, 2 * _SHARE_OF_RESIDENT * usual):
        return []
    summary = f"After {top.t:,.0f} s, memory rose {size(excess)} above the usual, and came back."
    finding = finding_at(None, "phase-spike", summary, "Run the job under `leaklab run` to learn the line.", None)
    finding.bytes = round(excess)
    return [finding]
