"""Leaks and spikes in a GPU's memory, which the host's counters do not see."""

from __future__ import annotations

import math
from typing import NamedTuple

from leaklab.analysis import holders
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu import largest_fit
from leaklab.analysis.kinds import containers
from leaklab.analysis.series import trend
from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Finding, Json
from leaklab.model.units import MB, counted, size

_LEAST_SPIKE, _TIMES_THE_USUAL, _LARGER_INPUT = 100 * MB, 2.5, 3


class Leak(NamedTuple):
    finding: Finding
    headline: str


def leak(name: str, figures: Json, evidence: Evidence) -> Leak | None:
    readings = [(p.step, p.sample["devices"][name][0]) for p in evidence.points if name in p.sample.get("devices", {})]
    fitted = trend.fit(readings)
    if name.startswith("CPU") or not fitted.growing:
        return None
    unit = evidence.timeline.unit
    finding = _holder(name, fitted.rate, evidence) or finding_at(
        evidence.step_site,
        "native",
        f"Tensors on {name} pile up, and no Python container that grows was found to hold them.",
        "Look for variables, models, persistent tapes or iterators that are made in the loop.",
        None,
    )
    if finding.ceiling_bytes is not None:
        return None
    finding.memory, finding.bytes, finding.bytes_per_step = "gpu", round(fitted.rise), round(fitted.rate)
    finding.summary += f" That is {size(fitted.rise)} on {name}."
    left = (figures["limit_bytes"] - figures["peak_bytes"]) / fitted.rate
    ahead = f" Its {size(figures['limit_bytes'])} are used up in about {counted(left, unit)}." if left >= 1 else ""
    return Leak(finding, f"Leak: +{size(fitted.rate)} a {unit} on {name}.{ahead}")


def _holder(name: str, rate: float, evidence: Evidence) -> Finding | None:
    """The container whose tensors on this device grow by at least half of what the device does."""
    for holder in holders.growing(evidence.censuses):
        held = holder.series(lambda record: record.get("devices", {}).get(name, 0))
        if held.added > 0.5 * rate * max(held.steps[-1] - held.steps[0], 1):
            suspect = containers.suspect(holder, evidence)
            suspect.finding.ceiling_bytes = round(suspect.ceiling) if suspect.ceiling else None
            suspect.finding.fix = f"Keep `float(x)` or `x.numpy()` in place of each tensor. {suspect.finding.fix}"
            return suspect.finding
    return None


def spikes(evidence: Evidence) -> list[Finding]:
    """Only with a far larger input: cuDNN tries out algorithms for each new shape, and that is a peak too."""
    usage = [record for record in evidence.recording.all("usage") if not record["device"].startswith("CPU")]
    training = [record for record in usage if record.get("phase") == "train" and not record["first"]]
    if not training:
        return []
    usual = sorted(training, key=lambda record: record["peak"])[(len(training) - 1) // 2]
    top = max(usage, key=lambda record: record["peak"] - record["base"])
    need, usual_need = top["peak"] - top["base"], usual["peak"] - usual["base"]
    axis = largest_fit.axis_of(top["shapes"], [usual["shapes"]])
    if need - usual_need < _LEAST_SPIKE or need < _TIMES_THE_USUAL * usual_need or not (axis and axis.usual):
        return []
    if math.prod(axis.shape) < _LARGER_INPUT * math.prod(axis.usual):
        return []
    clock, in_training = evidence.clocks[str(top["clock"])], top.get("phase") == "train"
    finding = finding_at(
        clock["site"],
        "outlier-input" if in_training else "phase-spike",
        f"{'One input' if in_training else clock['name']} needs {size(need - usual_need)} more of {top['device']} than"
        f" a usual step: `{axis.name}` had shape {axis.shape}, where {axis.usual} is usual.",
        "Cut or split inputs to a fixed size."
        if in_training
        else "Do this work in pieces no larger than a training batch.",
        clock["name"],
    )
    finding.memory, finding.bytes = "gpu", need - usual_need
    return [finding]
