"""The first sentences of a result: the verdict, the rate and the forecast."""

from __future__ import annotations

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.growth import Growth
from leaklab.analysis.kinds import spikes
from leaklab.analysis.series import forecast
from leaklab.model.result import Result
from leaklab.model.units import counted, duration, size
from leaklab.recording.lines import Record


def headline(result: Result, evidence: Evidence, growth: Growth, stall: Record | None) -> str:
    unit = evidence.timeline.unit
    if stall is not None:
        since = f"step {result.steps:,}" if evidence.timeline.clocks else "the start"
        idle = duration(stall["idle"] + max(result.seconds - stall["t"], 0))
        if not _inside(evidence):
            return f"Stall: the process has been idle for {idle}."
        return f"Stall: nothing moved for {idle} after {since}."
    if result.verdict == "leak":
        onset = evidence.growth.onset
        began = f" from about {unit} {onset:,.0f} on" if onset else ""
        return f"Leak: {_rate(evidence, growth)}{began}. {_limit(result)}".strip()
    if result.verdict == "bounded":
        return _bounded(result, evidence, growth)
    if result.verdict == "spike":
        top = result.findings[0]
        where = "" if top.memory == "host" else f" of {top.memory.upper()} memory"
        extra = f"{size(top.bytes)}{where} more than usual" if top.bytes else "more memory than there is"
        return f"Spike: no leak was seen, but one part of the run needs {extra}."
    if result.verdict == "inconclusive" and spikes.in_one_call(evidence):
        return "Inconclusive: memory is rising inside the first step, as it does while buffers fill. Let it make steps."
    if result.verdict == "inconclusive":
        seen = (
            counted(result.steps, "step") if evidence.timeline.clocks else f"{duration(result.seconds)} with no steps"
        )
        advice = "Run it for 100 steps or more" if evidence.timeline.clocks else "Watch it for a minute or more"
        marks = "" if evidence.timeline.clocks or not _inside(evidence) else ", or call leaklab.step() after each step"
        return f"Inconclusive: {seen} is too little to tell growth from warm-up. {advice}{marks}."
    least, pace = result.floor_bytes_per_step or 0, forecast.seconds_per_step(evidence)[0]
    floor = (
        f"{size(least)} a {unit}" if evidence.timeline.clocks or not pace else f"{size(least / pace * 3600)} an hour"
    )
    return f"Steady: no leak. After warm-up, memory grows by less than {floor}, the least this run could show."


def _inside(evidence: Evidence) -> bool:
    return evidence.recording.header.get("mode") not in ("attach", "mprof")


def _rate(evidence: Evidence, growth: Growth) -> str:
    pace = forecast.seconds_per_step(evidence)[0]
    hourly = f"{size(growth.rate / pace * 3600)} an hour" if pace else ""
    if not evidence.timeline.clocks:
        return f"+{hourly}"
    return f"+{size(growth.rate)} a step{f' ({hourly})' if hourly else ''}"


def _limit(result: Result) -> str:
    ahead = result.forecast
    if ahead.seconds_to_limit is None or ahead.seconds_range is None or ahead.limit_bytes is None:
        return ""
    if not ahead.steps_to_limit:
        return f"The job is already at the {size(ahead.limit_bytes)} limit."
    soonest, latest = map(duration, ahead.seconds_range)
    when = f"about {duration(ahead.seconds_to_limit)} ({soonest} to {latest})"
    return f"At this rate the {size(ahead.limit_bytes)} limit is reached in {when}."


def _bounded(result: Result, evidence: Evidence, growth: Growth) -> str:
    plateau, limit = result.forecast.plateau_bytes, result.forecast.limit_bytes
    if plateau is None:
        moving = (
            f"{_rate(evidence, growth)} toward a ceiling that is not known" if growth.rate else "memory has levelled"
        )
        return f"Bounded: {moving}. {_limit(result)}".strip()
    moving = (
        f"{_rate(evidence, growth)} until the job takes" if growth.to_come else "memory grew, and has levelled off at"
    )
    if limit and plateau > limit:
        return f"Bounded, but too large: {moving} about {size(plateau)}. {_limit(result)}".strip()
    fits = f", which fits in the {size(limit)} limit" if limit and result.peak_bytes <= limit else ""
    above = result.peak_bytes > 1.15 * plateau or (limit and not fits)
    peak = f" On the way it needed {size(result.peak_bytes)}." if above else ""
    return f"Bounded: {moving} about {size(plateau)}{fits}.{peak}"
