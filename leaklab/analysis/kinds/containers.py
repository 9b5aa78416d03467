"""Python containers and memos."""

from __future__ import annotations

import math
import re

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.holders import Holder
from leaklab.analysis.source import Site
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import place
from leaklab.model.units import counted, size

_ADDS = re.compile(r"\.(append|extend|add|insert|update|setdefault|put)\w*\(|\]\s*=[^=]|\+=")
_UNSIZED = ("may_pin", "foreign", "dataset", "session", "graph", "figure")  # They can hold more than a walk sees.


def adding_line(holder: Holder, evidence: Evidence) -> Site | None:
    """Seen in a traced window if possible, and else sought in the source."""
    record = holder.record
    seen = [window["adds"][holder.path] for window in evidence.windows if holder.path in window.get("adds", {})]
    near = record.get("owner") or record.get("scope")
    # What another thread adds is charged to whichever line the traced thread is on.
    if plausible := [site for site in seen if _ADDS.search(evidence.code.line(site))]:
        return plausible[-1]
    written = evidence.code.adder(holder.path, near) or evidence.code.adder(public(holder), near)
    return written or (seen[-1] if seen else None)


def public(holder: Holder) -> str:
    """The path without a tail that lies inside a library's object, as `._mgr.blocks[0]` does in a DataFrame."""
    return holder.path if holder.record.get("role") == "library" else holder.library_object or holder.path


def suspect(holder: Holder, evidence: Evidence) -> Suspect:
    record = holder.record
    length, capacity = record.get("length"), record.get("capacity")
    ceiling = record["bytes"] / length * capacity if length and capacity else None
    held = holder.bytes.continued(evidence.end, ceiling) if evidence.ongoing else holder.bytes
    if length and holder.sightings[-1][0] < evidence.end and record["bytes"]:
        length = min(round(length * held.last / record["bytes"]), capacity or math.inf)
    adds = adding_line(holder, evidence)
    kind, what, fix = _nature(holder, evidence, adds)
    site = record.get("site") if record.get("role") == "memo" else adds
    site = site or adds or _allocating_line(evidence) or record.get("owner") or record.get("scope")
    about = "about " if length != record.get("length") else ""
    name = holder.path if length else public(holder)
    summary = f"{name} keeps {about}{counted(length, *what)}" if length else f"{name} keeps growing"
    if capacity:
        summary += f", of at most {capacity:,}"
        fix = f"If that is more than you can afford, lower its limit of {capacity:,} or keep smaller items."
    found = Suspect(
        _owner(holder),
        finding_at(site, kind, summary + ".", fix, name, *_facts(holder, adds if adds != site else None)),
        held,
        sized=True,
        stretch=math.inf if any(map(holder.gains, _UNSIZED)) else 1.25,
        ceiling=ceiling,
        finite=bool(capacity),
    )
    payload = sum(record.get("parts", {}).values())
    found.bookkeeping = payload < 0.25 * record["bytes"] and not any(map(holder.gains, _UNSIZED))
    found.freed, found.freed_by = evidence.freed("release", holder.path), "Emptying it in a copy gave back"
    if found.freed is None:
        found.freed, found.is_on_paper = evidence.freed("weigh", holder.path), True
        found.freed_by = "By their reference counts, nothing else keeps its items: emptying it would free"
    return found


def joined(suspects: list[Suspect]) -> list[Suspect]:
    """Containers that one line fills, as the lists in a dict of metrics, are one finding."""
    by_line: dict[tuple, Suspect] = {}
    for other in sorted(suspects, key=lambda suspect: -suspect.held.last):
        finding = other.finding
        first = by_line.setdefault((finding.kind, finding.file, finding.line or id(other), other.finite), other)
        if first is not other:
            first.held += other.held
            first.ceiling = first.ceiling and first.ceiling + (other.ceiling or 0)
            first.freed = first.freed and first.freed + (other.freed or 0)
            first.bookkeeping = first.bookkeeping and other.bookkeeping
            if len(first.finding.evidence) < 3:
                first.finding.evidence.append(f"The same line fills {finding.holder}, which is counted with it.")
    return list(by_line.values())


def _nature(holder: Holder, evidence: Evidence, adds: Site | None) -> tuple[str, tuple[str, str], str]:
    """Its kind, what its items are called, and the fix."""
    record, path = holder.record, holder.path
    items = ("item", "items")
    if record.get("role") == "memo":
        fix = "Give the cache a maxsize, or remove it if the same arguments seldom come again."
        return "python-cache", ("result", "results"), fix
    if record.get("role") == "notebook":
        fix = "The notebook keeps what cells return or raise. End such cells with `;`, so that nothing is kept."
        return "python-container", ("output", "outputs"), fix
    if holder.kept("generator").added >= max(0.5 * holder.length.added, 2):
        fix = "A half-read generator keeps its local variables. Call close() on each, or drop it when it is done with."
        return "iterator", ("half-read generator", ""), fix
    if holder.gains("figure"):
        return "python-container", ("figure", ""), "Call plt.close(figure) when each figure has been saved."
    if holder.gains("traceback"):
        fix = "An exception keeps the local variables of every frame that it passed. Keep repr(error) instead."
        return "python-container", ("exception", ""), fix
    if "dict" in record["type"].lower() and evidence.code.is_memo(path, adds):
        fix = f"Bound {path}, as functools.lru_cache(maxsize=…) would, or drop it if its keys seldom come again."
        return "python-cache", ("entry", "entries"), fix
    if record.get("parts", {}).get("viewed", 0) > 0.5 * record["bytes"]:
        fix = "Each item is a view that keeps its whole array alive. Keep a .copy() of the slice instead."
        return "python-container", ("array view", ""), fix
    if record.get("role") == "library":
        return (
            "python-container",
            items,
            f"This line adds to a list inside {path.partition('.')[0]}. Undo that after each use.",
        )
    if "length" not in record:
        fix = f"Stop adding to {public(holder)} for ever: keep running totals, or write it out and start anew."
        return "python-container", items, fix
    bound = "drop the old keys" if "dict" in record["type"].lower() else "make it a deque(maxlen=…)"
    fix = f"Keep a summary of each item instead, write the items to disk, or {bound}."
    return "python-container", items, fix


def _facts(holder: Holder, other_line: Site | None) -> list[str]:
    (first_step, first), (step, record) = holder.sightings[0], holder.sightings[-1]
    parts = [f"{size(count)} in {name}" for name, count in record.get("parts", {}).items() if name != "viewed"]
    each = f", {size(record['bytes'] / record['length'])} an item" if record.get("length") else ""
    article = "an" if re.match("[aeiouAEIOU]|lru|nd", record["type"]) else "a"
    return [
        f"It is {article} {record['type']} that held {size(first['bytes'])} at step {first_step:,} "
        f"and {size(record['bytes'])} at step {step:,}{each}{' (' + ', '.join(parts) + ')' if parts else ''}.",
        f"It is filled from {place(*other_line)}." if other_line else "",
    ]


def _owner(holder: Holder) -> str:
    record = holder.record
    parts = {name: record.get("parts", {}).get(name, 0) for name in ("arrays", "tensors")}
    parts["python_objects"] = record["bytes"] - sum(parts.values())
    return max(parts, key=lambda name: parts[name])


def _allocating_line(evidence: Evidence) -> Site | None:
    lines = [line for window in evidence.windows for line in window.get("allocations") or window["lines"]]
    return max(lines, key=lambda line: line["bytes"])["site"] if lines else None
