"""Garbage in cycles that the collector does not reach in time."""

from __future__ import annotations

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import Finding
from leaklab.model.units import MB, counted, size
from leaklab.recording.lines import Record

# Garbage that collections do free is worth a finding from this size on: the user's own cycles, and any others.
_LARGE_OWN, _LARGE_OTHER = 40 * MB, 64 * MB


def suspects(evidence: Evidence) -> list[Suspect]:
    searched = _searched(evidence)
    latest = {cycle["type"]: cycle for _, census in searched for cycle in census["garbage"]}
    found = []
    for name, cycle in latest.items():
        sizes = [(step, sum(c["bytes"] for c in census["garbage"] if c["type"] == name)) for step, census in searched]
        held = Series([(0, 0), *sizes]).continued(evidence.end)
        suspect = Suspect("garbage", _finding(cycle, max(held.last, cycle["bytes"]), evidence), held, stretch=3)
        suspect.freed, suspect.freed_by = evidence.garbage_freed()
        found.append(suspect)
    return found


def between_collections(evidence: Evidence) -> Finding | None:
    """Garbage that piles up high and then is collected has a ceiling, but one that the job need not pay for."""
    freed = max((c["freed"] for c in evidence.recording.all("collection")), default=0)
    cycles = [cycle for _, census in _searched(evidence) for cycle in census["garbage"]]
    cycle = max(cycles, key=lambda cycle: cycle["bytes"], default=None)
    remade = [group for group in evidence.groups("variables", "functions") if evidence.multiplies(group.made)]
    if cycle is not None and freed >= _LARGE_OWN and cycle["bytes"] > 0.2 * freed:
        finding = _finding(cycle, freed, evidence)
    elif freed >= _LARGE_OTHER and remade:
        record = min(remade, key=lambda group: group.record["kind"] != "variables").record
        kind, made = ("model-churn", "Models") if record["kind"] == "variables" else ("function-churn", "Functions")
        summary = f"{made} are made in the loop, and each stays until the next full garbage collection."
        finding = finding_at(record["site"], kind, summary, "Make them once, or call gc.collect() after each.", None)
    else:
        return None
    finding.bytes = finding.ceiling_bytes = freed
    finding.confirmed = True
    finding.evidence.append(f"One of the program's own collections gave back {size(freed)}.")
    return finding


def _searched(evidence: Evidence) -> list[tuple[int, Record]]:
    """When a program has ended, all that its functions held in cycles is garbage, so earlier censuses count more."""
    searched = [(step, census) for step, census in evidence.censuses if "garbage" in census]
    during = [(step, census) for step, census in searched if step < evidence.timeline.steps]
    return during if len(during) >= 2 or any(census["garbage"] for _, census in during) else searched


def _finding(cycle: Record, held: float, evidence: Evidence) -> Finding:
    name, count = cycle["type"], cycle["count"] * held / max(cycle["bytes"], 1)
    owner, attribute = cycle["through"][0] if cycle.get("through") else (None, None)
    site = evidence.code.assignment(owner, attribute, cycle["site"]) if owner and attribute else None
    back = f"{owner}.{attribute}" if owner else "the reference back to it"
    return finding_at(
        site or evidence.code.class_line(name, cycle["site"]) or cycle["site"],
        "gc-cycle",
        f"About {counted(count, f'dropped {name} object')} are in cycles, and wait for the garbage collector.",
        f"Break the cycle: make {back} a weakref, or call gc.collect() now and then.",
        name,
        f"{back} refers back to it." if owner else "",
        "" if evidence.recording.all("collection") else "No full collection freed anything during the steps.",
    )
