"""From a recording to a Result."""

from __future__ import annotations

from leaklab.analysis import attribution, devices, ledger
from leaklab.analysis.ending import ending_of, notes_on
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.growth import Growth, hides_an_earlier_rise, judge
from leaklab.analysis.headline import headline
from leaklab.analysis.kinds import notebook, pipelines, spikes, stalls
from leaklab.analysis.series import forecast
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.result import Ending, Result
from leaklab.model.units import duration
from leaklab.recording.reader import Recording

_FEWEST_STEPS, _FEWEST_SECONDS = 15, 3.0
_LONGEST_FIRST_STEP = 1800.0  # Seconds. A longer call is a whole loop inside one tf.function.


def diagnose(recording: Recording, timeline: Timeline, limit: int | None = None) -> Result:
    evidence, ending = Evidence(recording, timeline), ending_of(recording)
    suspects = attribution.settle(evidence)
    spiking = spikes.findings(evidence, ending)
    spike_bytes = max((finding.bytes or 0 for finding in spiking if finding.memory == "host"), default=0)
    growth = judge(evidence, suspects, spike_bytes)
    if hides_an_earlier_rise(evidence, growth):
        evidence = Evidence(recording, timeline, levelled=True)
        suspects = attribution.settle(evidence)
        growth = judge(evidence, suspects, spike_bytes)
    unfinished = _is_one_unfinished_step(evidence, ending, growth)
    if unfinished or (_too_short(evidence) and growth.rate):
        growth = Growth()
    stall = stalls.current(recording)
    verdict = "stall" if stall else growth.verdict or ("spike" if spiking else None)
    verdict = verdict or ("inconclusive" if unfinished or _too_short(evidence) else "steady")
    headroom = max(spikes.working_set(evidence), 0) if growth.verdict else 0
    limit = limit or recording.header.get("limit")
    fitted = evidence.growth
    result = Result(
        verdict=verdict,
        summary="",
        steps=timeline.steps,
        step_clock=timeline.clock_text,
        seconds=round(timeline.points[-1].t, 2) if timeline.points else 0.0,
        peak_bytes=max((point.peak for point in timeline.points), default=0),
        bytes_per_step=round(growth.rate or fitted.rate),
        floor_bytes_per_step=None if fitted.shape == "short" else _floor(evidence, growth),
        findings=[*([stalls.finding(stall, evidence)] if stall else []), *growth.findings, *spiking],
        ledger=ledger.totals(evidence, suspects),
        forecast=forecast.forecast(evidence, limit, growth.resident_rate, growth.to_come, headroom),
        ending=ending,
        phases=_phases(timeline),
        notes=[*growth.notes, *pipelines.innocent(evidence), *_pauses(recording, stall), *notes_on(recording)],
        worker=recording.worker,
        _leaks=growth.verdict == "leak",
    )
    result.summary = headline(result, evidence, growth, stall)
    devices.amend(result, evidence)
    leftovers = notebook.findings(recording)
    result.findings += leftovers
    result.summary += notebook.remark(leftovers)
    return result


def _too_short(evidence: Evidence) -> bool:
    if evidence.growth.shape == "short":
        return True
    if evidence.timeline.clocks:
        return evidence.timeline.steps < _FEWEST_STEPS
    return evidence.points[-1].t - evidence.points[0].t < _FEWEST_SECONDS


def _is_one_unfinished_step(evidence: Evidence, ending: Ending, growth: Growth) -> bool:
    """The climb inside one step looks like a leak over slices of time, or over the turns of a loop of layers."""
    if any(clock["kind"] != "loop" for clock in evidence.timeline.clocks):
        return False
    if any(finding.kind.startswith("dataset-") for finding in growth.findings[:1]):
        return False
    if spikes.in_one_call(evidence) is not None:
        return evidence.timeline.points[-1].t < _LONGEST_FIRST_STEP
    surge = spikes.fatal_surge(evidence, ending)
    under_a_tape = any(group.alive.last for group in evidence.groups("tapes"))
    return surge is not None and (under_a_tape or (not evidence.timeline.clocks and surge["t"] - surge["start"] < 60))


def _floor(evidence: Evidence, growth: Growth) -> int:
    """Where a small rise was put down to warm-up or garbage, the floor must not promise less than that."""
    fitted = evidence.growth
    return round(max(fitted.floor, 0 if growth.verdict else fitted.rate * 1.05) + 0.5)


def _phases(timeline: Timeline) -> dict[str, int]:
    """How many steps each phase made. Clocks of one phase overlap, so the busiest stands for it."""
    counts: dict[str, int] = {}
    for key, phase in timeline.phase_of.items():
        counts[phase] = max(counts.get(phase, 0), timeline.counts.get(key, 0))
    if timeline.clocks:
        counts[timeline.phase_of[str(timeline.clocks[0]["id"])]] = timeline.steps
    return {phase: count for phase, count in counts.items() if count and phase != "setup"}


def _pauses(recording: Recording, current: object) -> list[str]:
    passed = [stall for stall in recording.all("stall") if stall is not current]
    longest = max((stall["idle"] for stall in passed), default=0)
    return [f"The program stood idle for {duration(longest)} or more, and then went on."] if passed else []
