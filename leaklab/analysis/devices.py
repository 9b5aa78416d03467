"""Adds what happened on the devices to a result that was made from the host's memory."""

from __future__ import annotations

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kinds import device_failures, device_growth
from leaklab.model.result import Json, Result
from leaklab.model.units import size
from leaklab.recording.lines import Record

_PHASES = {"train": "training", "eval": "evaluation", "predict": "prediction", "step": "a step", "setup": "the set-up"}


def amend(result: Result, evidence: Evidence) -> None:
    result.devices = {name: _figures(device, evidence) for name, device in evidence.recording.latest("device").items()}
    result.notes[:0] = [_sentences(name, figures) for name, figures in result.devices.items()]
    headline = ""
    for name, figures in result.devices.items():
        if leak := device_growth.leak(name, figures, evidence):
            result.findings.insert(result.verdict == "stall", leak.finding)
            headline = f"{leak.headline} On the host: {result.summary}" if result.verdict == "leak" else leak.headline
            result.bytes_per_step, result._leaks = leak.finding.bytes_per_step or 0, True
    if headline and result.verdict != "stall":
        result.verdict, result.summary = "leak", headline
    if failure := device_failures.worst(evidence, result):
        result.devices.get(failure.device, {})["largest_fit"] = failure.largest_fit
        # On the CPU the step that failed was also a surge of resident memory, and that is the same story.
        result.findings = [finding for finding in result.findings if not failure.repeats(finding)]
        if result.verdict == "stall" or failure.follows_growth:
            result.findings.append(failure.finding)
            result.summary += f" {failure.headline}"
        else:
            result.findings.insert(0, failure.finding)
            grows = result.verdict in ("leak", "bounded")
            result.summary = f"{failure.headline} {result.summary}" if grows else failure.headline
            result.verdict = result.verdict if grows else "spike"
    elif spikes := device_growth.spikes(evidence):
        result.findings += spikes
        if result.verdict in ("steady", "inconclusive"):
            extra = size(spikes[0].bytes or 0)
            result.verdict = "spike"
            result.summary = (
                f"Spike: no leak was seen, but one part of the run needs {extra} more GPU memory than usual."
            )


def _figures(device: Record, evidence: Evidence) -> Json:
    name, timeline = device["id"], evidence.timeline
    readings = [point.sample["devices"][name] for point in timeline.points if name in point.sample.get("devices", {})]
    phases: dict[str, int] = {}
    for record in evidence.recording.all("usage"):
        if record["device"] == name:
            phase = record.get("phase") or timeline.phase_of.get(str(record["clock"]), "step")
            phases[phase] = max(phases.get(phase, 0), record["peak"])
    between = [point.sample["devices"][name][0] for point in evidence.points if name in point.sample.get("devices", {})]
    card = device_failures.card_of(name, evidence) or {}
    pooled = max((point.sample.get("pool_reserved", 0) for point in timeline.points), default=0) * 32 // 33
    reserved = pooled if name.startswith("CPU") else device["limit"] if device["at_once"] else card.get("own")
    return {
        "current_bytes": between[-1] if between else readings[-1][0] if readings else None,
        "peak_bytes": max([*(peak for _, peak in readings), *phases.values()], default=None),
        "peak_by_phase": phases,
        "limit_bytes": device["limit"],
        "reserved_bytes": reserved or None,
        "card_bytes": card.get("total"),
        "other_processes": card.get("others", []),
        "largest_fit": None,
    }


def _sentences(name: str, figures: Json) -> str:
    phases = ", ".join(
        f"{size(peak)} in {_PHASES.get(phase, phase)}" for phase, peak in figures["peak_by_phase"].items()
    )
    text = f"{name}: tensors take {size(figures['current_bytes'] or 0)} between steps"
    text += f" and {size(figures['peak_bytes'] or 0)} at the peak{f' ({phases})' if phases else ''},"
    text += f" of {size(figures['limit_bytes'])}."
    if figures["reserved_bytes"] and not name.startswith("CPU"):
        text += f" TensorFlow has reserved {size(figures['reserved_bytes'])}, and nvidia-smi shows that as used."
    if figures["other_processes"]:
        text += f" Also on the card: {device_failures.named(figures['other_processes'])}."
    return text
