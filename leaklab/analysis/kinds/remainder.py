"""Growth in live bytes that no named holder accounts for: native memory, XLA's programs, nameless Python objects."""

from __future__ import annotations

import re
from collections import Counter

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.source import Site
from leaklab.analysis.suspect import Suspect, finding_at
from leaklab.model.result import Finding, place
from leaklab.model.units import counted, size
from leaklab.recording.lines import Record

_MANY_SHAPES = 6
_ONLY_WAITS = re.compile(r"\s*(?:[\w.]*\bsleep\([^;]*|[\w.]+\.(?:wait|join)\([^;]*)")
_NAMING_PROBES = {"containers", "locals", "pipelines", "traces", "tensorflow-objects", "threads", "malloc"}
# TensorFlow gives no bytes for what these stages keep.
_HOARDERS = {"group_by_window": "each element until its window is full", "unique": "every value that it has seen"}


def suspect(evidence: Evidence, gain: float, others: list[Suspect]) -> Suspect | None:
    """It counts as explained, in the ledger, only where a traced window tied it to a line."""
    if not evidence.points or evidence.recording.header.get("mode") in ("attach", "mprof"):
        return None
    rate = gain / evidence.span
    onset = max(evidence.growth.onset, evidence.first)
    room = evidence.growth.rise - sum(s.scale * s.held.added for s in others if not s.from_the_start)
    held = Series([(onset, 0), (evidence.end, max(min(rate * (evidence.end - onset), 1.05 * room), gain))])
    taken = {(s.finding.file, s.finding.line) for s in others if s.gain > 0.1 * evidence.gain}
    site, traced = _traced_line(evidence, gain, taken)
    known = sum(s.gain for s in others if s.owner in ("arrays", "python_objects"))
    in_python = evidence.gain_of(evidence.series(lambda point: point.sample.get("python_used", 0)))
    in_python -= sum(s.gain for s in others if s.owner in ("python_objects", "graphs", "models"))
    collected, collected_by = evidence.garbage_freed()
    if (collected or 0) > 0.6 * held.last:
        found = Suspect("garbage", _garbage(site, traced), held)
        found.freed, found.freed_by = collected, collected_by
        return found
    if not _NAMING_PROBES.isdisjoint(evidence.recording.header.get("without") or ()):
        return None  # The holder may be one that was not looked for.
    if compiled := _compiled_for_each_shape(evidence, site, traced):
        return Suspect("kernels", compiled, held)
    if (
        in_python > 0.5 * gain
        or _seen_by_tracemalloc(evidence, rate, known / evidence.span)
        or "malloc_used" not in evidence.points[-1].sample
    ):
        return Suspect("unexplained", _nameless(evidence, site, traced), held)
    return Suspect("native" if site else "unexplained", _native(evidence, site, traced), held)


def _seen_by_tracemalloc(evidence: Evidence, rate: float, known_rate: float) -> bool:
    """It sees arrays and large Python objects. A value that is only replaced shows too, but as few blocks."""
    for window in evidence.windows:
        piling = [line["bytes"] for line in window.get("allocations", []) if line["count"] >= window["steps"] >= 8]
        if 0.6 * rate < sum(piling) / window["steps"] - known_rate < 2 * rate:
            return True
    return False


def _traced_line(evidence: Evidence, gain: float, taken: set[tuple]) -> tuple[Site | None, str]:
    """The line that keeps this gain, and is no other finding's."""
    windows = [window for window in evidence.windows if window["lines"] and window["growth"] > 0]
    lines = [line for window in windows for line in window["lines"] if line["site"]]
    growth, steps = (sum(window[name] for window in windows) for name in ("growth", "steps"))
    # A line that replaces a buffer of varying size ends a short window up or down by chance. So a line that gains
    # steadily, at the run's own rate, comes first. Failing that, it is the one with this share of the windows' growth.
    gains = _without_temporaries([line for line in lines if abs(line["bytes"]) > 2 * line.get("swing", 0)], growth)
    due = gain / evidence.span * steps
    candidates = [site for site, count in gains.items() if 0.6 * due < count < 1.6 * due and site not in taken]
    if not candidates:
        gains, due = _without_temporaries(lines, growth), gain / evidence.gain * growth
        candidates = [site for site, count in gains.items() if count >= 0.3 * due]
    site = min(candidates, key=lambda site: (site in taken, abs(gains[site] - due)), default=None)
    if site is None:
        return None, ""
    if _ONLY_WAITS.fullmatch(evidence.code.line(list(site))):
        return None, f"It grew while {place(*site)} only waited, so another thread allocates it."
    share = size(min(gains[site], growth))
    return list(site), f"In {counted(steps, 'traced step')}, this line kept {share} of the {size(growth)} gained."


def _without_temporaries(lines: list[Record], growth: float) -> dict[tuple, int]:
    """What each line kept. A temporary is charged to the line that makes it and credited to another, so they cancel."""
    kept: Counter[tuple] = Counter()
    for line in lines:
        kept[tuple(line["site"])] += line["bytes"]
    gains = {site: count for site, count in kept.items() if count > 0}
    for credit in sorted(-count for count in kept.values() if count < -0.05 * growth)[::-1]:
        if gains:
            partner = min(gains, key=lambda site: abs(gains[site] - credit) + (gains[site] < 0.8 * credit) * credit)
            gains[partner] -= credit
    return gains


def _native(evidence: Evidence, site: Site | None, traced: str) -> Finding:
    line = evidence.code.line(site)
    fix = "Make what this line creates once, outside the loop, or free it after each use."
    if "lookup" in line.lower() or "HashTable" in line:
        fix = "TensorFlow keeps each lookup table for good. Make it once, or pass experimental_is_anonymous=True."
    if site is None:
        fix = "Run for longer so that more steps are traced, or take parts out of the loop until the growth stops."
    summary = "C or C++ memory that this line allocates stays in use, and no Python object accounts for it."
    if site is None:
        summary = "C or C++ memory stays in use. No Python object accounts for it, and it was not traced to a line."
    hoarder = next((stage for stage in evidence.recording.stages if stage["op"] in _HOARDERS and stage["site"]), None)
    lead = ""
    if hoarder:
        op = hoarder["op"]
        # The head of a loop over a dataset only waits for its stages, so what it is charged is theirs.
        if site is None or site in [group.record["site"] for group in evidence.groups("iterators")]:
            site = hoarder["site"]
        lead = f"A suspect that cannot be measured: {op}() at {place(*hoarder['site'])} keeps {_HOARDERS[op]}."
    if any(group.alive.last for group in evidence.groups("iterators")):
        fix += " tf.data works on other threads meanwhile: to rule it out, loop over the dataset alone."
    return finding_at(site or evidence.step_site, "native", summary, fix, None, traced, lead)


def _compiled_for_each_shape(evidence: Evidence, site: Site | None, traced: str) -> Finding | None:
    for clock in evidence.clocks.values():
        if clock.get("jit") and site in (None, clock["site"]):
            shapes = clock.get("shapes", [])
            if len(shapes) >= _MANY_SHAPES:
                return finding_at(
                    clock["site"],
                    "kernel-cache",
                    f"XLA compiles {clock['name']} for each new input shape, and keeps every program.",
                    "Pad the inputs to a few fixed shapes, or drop jit_compile=True.",
                    "XLA's cache",
                    f"It was called with {shapes[0]}, {shapes[1]} and {len(shapes) - 2} or more other shapes.",
                    traced,
                )
    return None


def _garbage(site: Site | None, traced: str) -> Finding:
    summary = "Dropped objects wait for the garbage collector, since they refer to each other."
    return finding_at(site, "gc-cycle", summary, "Break the cycle, or call gc.collect() now and then.", None, traced)


def _nameless(evidence: Evidence, site: Site | None, traced: str) -> Finding:
    counts = [census["types"] for _, census in evidence.censuses if "types" in census]
    grown = Counter(counts[-1]) - Counter(counts[0]) if len(counts) > 1 else Counter()
    types = ", ".join(f"{name} +{count:,}" for name, count in grown.most_common(4))
    allocations = [line for window in evidence.windows for line in window.get("allocations", [])]
    made = max(allocations, key=lambda line: line["bytes"])["site"] if allocations else None
    measured = "malloc_used" in evidence.points[-1].sample
    return finding_at(
        made or site or evidence.step_site,
        "python-container" if measured else "native",
        f"{'Python objects pile up' if measured else 'Memory grows'}, and no name in your code leads there.",
        "Look at what this line hands to a library: a logger, a registry or a hook may keep it.",
        None,
        f"Types that multiplied: {types}." if types else "",
        traced,
    )
