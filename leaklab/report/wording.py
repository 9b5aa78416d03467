"""Phrases that the terminal and the pages share."""

from __future__ import annotations

import signal

from leaklab.analysis.series.timeline import Timeline
from leaklab.model.result import Ending, Finding, Result
from leaklab.model.units import KB, counted, size

OWNER_NAMES = {
    "graphs": "graphs",
    "datasets": "dataset stages",
    "arrays": "arrays",
    "tensors": "tensors",
    "python_objects": "Python objects",
    "native": "native memory",
    "kept_by_allocator": "free but kept by the allocator",
    "models": "models",
    "iterators": "iterators",
    "tapes": "tapes",
    "kernels": "kernel caches",
    "threads": "threads",
    "children": "child processes",
    "garbage": "garbage in cycles",
    "mapped_files": "code and mapped files",
    "first_touched": "allocated earlier, touched now",
    "not_resident": "allocated but not resident",
    "leaklab": "leaklab and other cells",
    "unexplained": "unexplained",
}
EXPERIMENTS = {
    "collect": "Collect garbage",
    "release": "Empty",
    "weigh": "Weigh",
    "weigh-garbage": "Weigh the garbage in cycles",
    "drop-traces": "Drop the traces of",
    "clear-kernels": "Clear the kernel cache",
    "trim": "Return malloc's free memory to the system",
}
GROUP_NOUNS = {
    "traces": "trace",
    "functions": "function",
    "variables": "variable",
    "iterators": "iterator",
    "tapes": "tape",
    "threads": "thread",
    "processes": "worker",
    "ops": "op",
    "seeds": "seed",
}


def signed_size(count: float) -> str:
    return f"{'+' if round(count) > 0 else ''}{size(count)}"


def steps_and_growth(timeline: Timeline, result: Result) -> tuple[str, str]:
    """Two cells of a table of runs."""
    if timeline.clocks:
        return f"{result.steps:,}", f"{signed_size(result.bytes_per_step)} a step"
    return "none", f"{signed_size(result.bytes_per_step * timeline.steps_an_hour)} an hour"


def owner_name(owner: str) -> str:
    return OWNER_NAMES.get(owner, owner.replace("_", " "))


def ledger_rows(result: Result) -> list[tuple[str, int]]:
    """The owners that moved, largest first, and then what is unexplained, however little."""
    least = max(0.005 * sum(map(abs, result.ledger.values())), 10 * KB)
    rows = [row for row in result.ledger.items() if row[0] != "unexplained" and abs(row[1]) >= least]
    rows.sort(key=lambda row: -row[1])
    return [*rows, ("unexplained", result.ledger.get("unexplained", 0))] if result.ledger else []


def certainty(finding: Finding) -> str:
    return "confirmed" if finding.confirmed else "inferred"


def amount(finding: Finding) -> str:
    """The one figure that says how much a finding matters."""
    if finding.ceiling_bytes:
        return f"up to {size(finding.ceiling_bytes)}"
    if finding.bytes_per_step:
        return f"{size(finding.bytes_per_step)} a step"
    return size(finding.bytes) if finding.bytes else ""


def kept(counts: dict[str, int]) -> str:
    """`40 tensors, 2 models`. The census also counts traits, which are no kinds of object."""
    kinds = sorted(counts.keys() - {"may_pin", "foreign", "finaliser"}, key=lambda kind: (-counts[kind], kind))
    return ", ".join(counted(counts[kind], kind, "processes" if kind == "process" else "") for kind in kinds[:3])


def is_among(argument: str, changed: list[str]) -> bool:
    """A change may name a part of an argument, such as `batch["audio"]`."""
    return any(name == argument or name.startswith((f"{argument}[", f"{argument}.")) for name in changed)


def ending_sentence(ending: Ending) -> str:
    """Empty for a clean exit, and for a run that goes on."""
    detail = f" ({ending.detail})" if ending.detail else ""
    if ending.oom_killed:
        return f"The system killed the program for lack of memory{detail}."
    if ending.detail == "KeyboardInterrupt":
        return "The program was interrupted."
    if ending.how == "lost" and ending.detail:
        return f"How the program ended is not known: {ending.detail}."
    if ending.detail == "SIGKILL" and ending.oom_killed is False:
        return "The program was ended by SIGKILL, and not by the kernel's OOM killer."
    if ending.how == "signal":
        return f"The program was ended by {ending.detail or _signal_name(ending.code)}."
    if ending.how == "exit" and ending.code:
        return f"The program exited with status {ending.code}{detail}."
    return {
        "exception": f"The program ended with an exception{detail}.",
        "stopped": f"leaklab stopped the program{detail}.",
        "lost": "The recording breaks off, as it does when a job is killed or its machine goes down.",
    }.get(ending.how, "")


def _signal_name(code: int | None) -> str:
    try:
        return signal.Signals(abs(code or 0) % 128).name
    except ValueError:
        return "a signal"
