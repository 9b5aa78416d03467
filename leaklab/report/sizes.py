"""Says why a table's size for a holder is not that of its finding. One holder has one size, or the page says why."""

from __future__ import annotations

from leaklab.model.result import Finding, Result
from leaklab.model.units import size
from leaklab.recording import records

SAME_SIZE_SHARE = 0.1  # Sizes that differ by less read as one figure.

_SIZED_BY_A_CENSUS = ("python-container", "python-cache")
# What a group's bytes count, where that is not all that its objects keep.
_BYTES_OF_A_GROUP = {
    "traces": "as they were made",
    "functions": "as they were made",
    "ops": "in constants alone",
    "variables": "in values alone",
}


def differ(one: float, other: float) -> bool:
    return abs(one - other) > SAME_SIZE_SHARE * max(one, other)


def of_group(kind: str, count: int) -> str:
    """Return a group's bytes with what they count: `27 MB in constants alone`."""
    if not count:
        return "alive"
    return f"{size(count)} {_BYTES_OF_A_GROUP.get(kind, '')}".strip()


def why_holder_differs(holder: records.Holder, step: int, result: Result) -> str:
    """Explain the size that the census of a step gave a holder. It is empty if no finding gives another."""
    about_it = [finding for finding in result.findings if finding.holder == holder.path]
    finding = _giving_another_size(about_it, holder.bytes)
    if finding is None:
        return ""
    theirs = f"The finding's {size(finding.bytes or 0)}"
    keeps_c_memory = "foreign" in holder.keeps or "finaliser" in holder.keeps
    if finding.kind not in _SIZED_BY_A_CENSUS or (keeps_c_memory and step == result.steps):
        return f"This counts Python objects, arrays and tensors. {theirs} is all that its items keep alive."
    if step != result.steps:
        return f"This is its size at step {step:,}. {theirs} is for the whole run."
    return ""


def why_stage_differs(stage: records.Stage, count: int, step: int, result: Result) -> str:
    """Explain what a stage held at a step. It is empty if no finding gives another size."""
    of_stages = [finding for finding in result.findings if finding.kind.startswith("dataset-")]
    about_it = [finding for finding in of_stages if (finding.file, finding.line) == stage.site]
    finding = _giving_another_size(about_it, count)
    if finding is None or not count:
        return ""
    return f"This is what it held at step {step:,}. The finding's {size(finding.bytes or 0)} is for the whole run."


def _giving_another_size(findings: list[Finding], count: int) -> Finding | None:
    for finding in findings:
        if finding.memory == "host" and finding.bytes and differ(finding.bytes, count):
            return finding
    return None
