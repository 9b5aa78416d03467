"""One tf.function traced again and again, and new functions made in the loop."""

from __future__ import annotations

import re
from collections import Counter

from leaklab.analysis.evidence import Evidence, Group
from leaklab.analysis.series.curve import Series
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import place
from leaklab.model.units import KB, counted, size
from leaklab.recording.lines import Record

_LEAST_TRACE = 60 * KB
_TENSOR = re.compile(r"(\w+)\[([^\]]*)\]")


def surviving(group: Group) -> Series:
    """XLA keeps what it compiled after the function has gone."""
    return group.made if group.record.get("jit") else group.alive


def held_by(group: Group, evidence: Evidence) -> Series:
    recent = evidence.gain_of(group.bytes) / max(evidence.gain_of(group.made), 1)
    count = surviving(group)
    return (count + Series([(0, -count.at(evidence.first))])) * max(recent, _LEAST_TRACE)


def suspects(evidence: Evidence) -> list[Suspect]:
    churned: dict[str, list[Group]] = {}
    for group in evidence.groups("functions"):
        if evidence.multiplies(surviving(group)):
            # The stages of one dataset, or the steps of one Keras call, are one mistake.
            is_stage = group.record["name"].startswith("Dataset_")
            churned.setdefault("datasets" if is_stage else str(group.record["site"]), []).append(group)
    found = []
    for group in evidence.groups("traces"):
        if evidence.multiplies(surviving(group)):
            remade = churned.get(str(group.record["site"]))
            # A new function is often traced twice, once to make its variables.
            if remade and evidence.gain_of(group.made) <= 3 * evidence.gain_of(remade[0].made):
                remade.append(group)
            else:
                found.append(_retrace(group, evidence))
    return found + [_churn(groups, evidence) for groups in churned.values()]


def _retrace(group: Group, evidence: Evidence) -> Suspect:
    record = group.record
    name = record["name"] if record.get("defined_by_user") else f"The library's {record['name']}"
    traces = [trace for trace in evidence.recording.all("trace") if trace["group"] == record["id"]]
    changes = [change for trace in traces for change in trace["changes"]]
    commonest = Counter((change["argument"], change["how"]) for change in changes).most_common(1)
    change = (
        next((c for c in reversed(changes) if (c["argument"], c["how"]) == commonest[0][0]), None) if changes else None
    )
    cause, fix = _cause(change, changes, traces, record)
    held = held_by(group, evidence)
    callers = Counter(tuple(trace["site"]) for trace in traces if trace["site"]).most_common(1)
    third = (evidence.end - evidence.first) / 3
    early, late = (group.made.gain(start, start + third) for start in (evidence.first, evidence.end - third))
    closing = late < 0.5 * early
    finding = finding_at(
        record["site"],
        "retrace",
        f"{name} was traced {group.made.last + 1:,.0f} times{cause}.",
        fix,
        record["name"],
        f"For example, `{change['argument']}` went from {change['before']} to {change['after']}." if change else "",
        f"It is called from {place(*callers[0][0])}." if callers and list(callers[0][0]) != record["site"] else "",
        f"New signatures are getting rarer: {early:.0f} in the first third of the run, {late:.0f} in the last."
        if closing
        else f"New signatures keep coming: {early:.0f} in the first third of the run, {late:.0f} in the last.",
        f"A trace and its first call took {size(group.bytes.last / max(group.made.last, 1))} on average.",
    )
    found = Suspect("graphs", finding, held, stretch=2.5, finite=late < 0.15 * early)
    found.freed, found.freed_by = evidence.freed("drop-traces", record["id"]), "Dropping its traces gave back"
    return found


def _cause(change: Record | None, changes: list[Record], traces: list[Record], group: Record) -> tuple[str, str]:
    if change is None:
        return "", "Give it an input_signature, and pass it tensors alone."
    argument = f"`{change['argument']}`"
    how = change["how"]
    if how == "shape":
        axes = sorted({axis for c in changes if c["argument"] == change["argument"] for axis in c.get("axes", ())})
        which = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
        cause = f", once for each new shape of {argument} ({which})"
        if not group.get("defined_by_user"):
            return cause, "Pad the inputs to one length, or to a few, before this call."
        if group.get("jit"):
            return cause, "XLA compiles each shape anew, so pad the inputs to a few fixed lengths."
        return cause, _signature_fix(traces, argument)
    if how == "value":
        fix = f"Pass {argument} as a tensor, with tf.constant(…), or keep it in a tf.Variable."
        return f", once for each new value of {argument}, a Python {change.get('type', 'value')}", fix
    if how == "object":
        fix = f"Pass the same {change['after']} each time, or pass the tensors that it holds."
        return f", once for each new {change['after']} passed as {argument}", fix
    if how == "structure":
        return f", once for each new length of {argument}", f"Stack {argument} into one tensor, or make it ragged."
    return f", once for each new {how} of {argument}", f"Convert {argument} to one {how} before the call."


def _signature_fix(traces: list[Record], argument: str) -> str:
    """The signature that fits every trace seen, where the arguments are plain tensors."""
    specs = []
    for name in traces[-1]["signature"]:
        seen = [_TENSOR.fullmatch(trace["signature"].get(name, "")) for trace in traces]
        shapes = [match[2].split(", ") for match in seen if match]
        if not name.isidentifier() or len(shapes) < len(seen) or len(set(map(len, shapes))) > 1 or seen[0] is None:
            return f"Give it an input_signature with None for the axes of {argument} that vary, or pad to one length."
        axes = [lengths[0] if len(set(lengths)) == 1 else "None" for lengths in zip(*shapes, strict=True)]
        specs.append(f"tf.TensorSpec([{', '.join(axes)}], tf.{seen[0][1]})")
    return f"Give it input_signature=[{', '.join(specs)}]."


def _churn(groups: list[Group], evidence: Evidence) -> Suspect:
    held = sum((held_by(group, evidence) for group in groups), Series())
    main = max(groups, key=lambda group: (group.record["kind"] == "functions", group.bytes.last))
    record = main.record
    made, alive = main.made.last, main.alive.last
    if record["name"].startswith("Dataset_"):
        summary = f"A new dataset is built in the loop, and its functions were traced {made:,.0f} times."
        fix = "Build the dataset once, before the loop, and iterate over it again."
    elif record.get("defined_by_user"):
        summary = f"{record['name']} was made into a new tf.function {made:,.0f} times."
        fix = "Make the tf.function once, outside the loop, and pass what changes as an argument."
    else:
        summary = f"This line made a new tf.function ({record['name']}) {made:,.0f} times."
        fix = "Load or compile once, outside the loop."
    kept = "XLA keeps what it compiled after the function has gone." if record.get("jit") else ""
    finding = finding_at(
        record["site"],
        "function-churn",
        summary,
        fix,
        record["name"],
        kept or f"{counted(alive, 'graph')} still alive.",
    )
    return Suspect("graphs", finding, held, stretch=4, absorbs=[] if record.get("jit") else ["function", "dataset"])
