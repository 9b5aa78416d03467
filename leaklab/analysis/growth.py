"""Judges the growth: a leak, a rise toward a ceiling, or nothing worth a finding."""

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.kinds import cycles, onednn, resident
from leaklab.analysis.series import forecast
from leaklab.analysis.series.trend import BOOKKEEPING_TOTAL, SMALLEST_RISE
from leaklab.analysis.suspect import Suspect
from leaklab.model.result import Finding
from leaklab.model.units import KB, MB, size

# Growth that has an end is worth a verdict from this size on.
_LARGE, _LARGE_IF_ONGOING = 64 * MB, 16 * MB
# Python collects cycles rarely beside TensorFlow's many objects, and this much garbage between collections is usual.
_USUAL_GARBAGE = 40 * MB
_LEAST_SHARE, _LEAST_INCIDENTAL_SHARE = 0.03, 0.25
_TIMES_THE_LIVE_RATE = 2
_BOOKKEEPING_RATE = 6 * KB  # Half a dozen scalar tensors.


@dataclass
class Growth:
    verdict: str | None = None  # leak, bounded, or None
    findings: list[Finding] = field(default_factory=list)
    rate: float = 0.0  # Live bytes a step, now.
    resident_rate: float = 0.0
    to_come: float | None = None
    notes: list[str] = field(default_factory=list)


def judge(evidence: Evidence, suspects: list[Suspect], spike_bytes: float) -> Growth:
    growth = _of_live_bytes(evidence, suspects, spike_bytes)
    if growth.verdict != "leak" and (garbage := cycles.between_collections(evidence)):
        growth.findings = [*(f for f in growth.findings if f.kind != garbage.kind), garbage]
        if growth.verdict is None:
            growth.verdict, growth.to_come = "bounded", max(p.rss for p in evidence.points) - evidence.points[-1].rss
    survivor = next((f for f in growth.findings if f.kind == "python-container" and f.holder), None)
    companions = []
    for extra in (resident.fragmentation(evidence, spike_bytes, survivor), resident.outside_malloc(evidence)):
        if extra is None:
            continue
        if growth.rate and extra.trend.rate < _TIMES_THE_LIVE_RATE * growth.rate:
            companions.append(extra.finding)  # It comes with that growth, and ends with it.
            continue
        growth.findings.append(extra.finding)
        if extra.trend.growing:
            growth.rate += extra.trend.rate
            growth.resident_rate, growth.to_come = growth.rate, None
        elif growth.verdict is None or growth.to_come is not None:
            growth.to_come = (growth.to_come or 0) + extra.trend.to_come
            if extra.trend.to_come:
                growth.rate += extra.trend.rate
                growth.resident_rate += extra.trend.rate
        growth.verdict = "leak" if extra.is_leak or growth.verdict == "leak" else "bounded"
    growth.findings = sorted(growth.findings, key=lambda finding: -(finding.bytes or 0)) + companions
    if growth.findings and growth.resident_rate > 1.15 * growth.rate > 0:
        times = growth.resident_rate / growth.rate
        growth.notes.append(
            f"Resident memory grows {times:.1f} times as fast as live memory, and the forecast follows it."
        )
    return growth


def hides_an_earlier_rise(evidence: Evidence, growth: Growth) -> bool:
    """Whether the trend that was judged harmless is only the tail of a large rise that has ended."""
    fitted = evidence.growth
    earlier = fitted.rise - fitted.rate * (evidence.end - evidence.first)
    return growth.verdict is None and fitted.growing and earlier >= _LARGE


def _of_live_bytes(evidence: Evidence, suspects: list[Suspect], spike_bytes: float) -> Growth:
    fitted = evidence.growth
    grown = [suspect for suspect in suspects if _has_grown(suspect, evidence)]
    excuse = fitted.growing and (_mere_garbage(evidence, grown) or _mere_bookkeeping(evidence, grown))
    excuse = excuse or _mere_kernels(grown, spike_bytes)
    full = [s for s in suspects if s.finite and s.ceiling and s.bytes >= _LARGE and s not in grown]
    if excuse:
        return Growth("bounded" if full else None, [_finished(s, evidence) for s in full], notes=[excuse])

    endless = any(not s.finite and not _is_bookkeeping(s, evidence) for s in grown)
    unowned = sum(s.gain for s in grown) < 0.5 * evidence.gain
    if fitted.growing and (endless or unowned):
        findings = [_finished(suspect, evidence) for suspect in grown + full]
        return Growth("leak", findings, fitted.rate, forecast.resident_rate(evidence, fitted.rate))

    large = _LARGE_IF_ONGOING if evidence.ongoing else _LARGE
    worthy = [s for s in grown if s.most >= large or (evidence.ongoing and _is_an_open_cache(s))]
    rose_by_much = fitted.shape in ("slowing", "levelled") and fitted.rise + fitted.to_come >= _LARGE
    if not (worthy or full or rose_by_much):
        return Growth()
    rate = fitted.rate if evidence.ongoing else 0.0
    findings = [_finished(suspect, evidence) for suspect in worthy + full]
    growth = Growth("bounded", findings, rate, forecast.resident_rate(evidence, rate))
    filling = [suspect for suspect in worthy if suspect.finite and evidence.ongoing]
    if all(suspect.ceiling is not None for suspect in filling) or not fitted.growing:
        overhead = growth.resident_rate / rate if rate else 1.0
        growth.to_come = overhead * sum(suspect.most - suspect.bytes for suspect in filling) or fitted.to_come
    return growth


def _has_grown(suspect: Suspect, evidence: Evidence) -> bool:
    share = _LEAST_INCIDENTAL_SHARE if suspect.incidental else _LEAST_SHARE
    seen = evidence.growth.shape not in ("flat", "short")
    return seen and suspect.bytes > 0 and suspect.gain >= max(0.7 * SMALLEST_RISE, share * evidence.gain)


def _is_an_open_cache(suspect: Suspect) -> bool:
    """However little it holds so far, its input may be of any length."""
    return suspect.finding.kind == "dataset-cache" and suspect.ceiling is None


def _mere_kernels(grown: list[Suspect], spike_bytes: float) -> str:
    """oneDNN's caches are part of TensorFlow's warm-up, unless they are the largest thing in the run."""
    if [suspect.finding.holder for suspect in grown] != [onednn.HOLDER] or grown[0].bytes > max(_LARGE, spike_bytes):
        return ""
    return f"oneDNN keeps {size(grown[0].bytes)} of kernels for new input shapes, in caches that have a limit."


def _is_bookkeeping(suspect: Suspect, evidence: Evidence) -> bool:
    return (
        suspect.bookkeeping and suspect.gain < _BOOKKEEPING_RATE * evidence.span and suspect.bytes < BOOKKEEPING_TOTAL
    )


def _mere_bookkeeping(evidence: Evidence, grown: list[Suspect]) -> str:
    if not grown or not all(_is_bookkeeping(suspect, evidence) for suspect in grown):
        return ""
    each = size(sum(suspect.gain for suspect in grown) / evidence.span)
    return f"{grown[0].finding.holder} keeps a few numbers for each step ({each}), which is too little to matter."


def _mere_garbage(evidence: Evidence, grown: list[Suspect]) -> str:
    """Throw-away functions, datasets and models are cycles, and go with the next full collection."""
    rise, freed = evidence.growth.rise, evidence.freed("collect")
    kept = any(s.sized or s.named or (s.owner == "garbage" and s.finding.holder) for s in grown)
    if kept or freed is None or rise > _USUAL_GARBAGE or freed < 0.6 * evidence.gain:
        return ""
    return f"Memory rose by {size(rise)} of garbage that waited for a full collection, which gave back {size(freed)}."


def _finished(suspect: Suspect, evidence: Evidence) -> Finding:
    finding, gain = suspect.finding, suspect.gain
    finding.bytes = round(suspect.bytes)
    if gain > 0:
        steady, overall = gain / evidence.span, _overall_rate(suspect, evidence)
        finding.bytes_per_step = round(steady if abs(steady - overall) < 0.2 * overall else overall)
        share = min(gain / evidence.gain, 1)
        finding.summary += f" That is {size(finding.bytes)}, and {share:.0%} of the growth in live memory."
    else:
        finding.summary += f" That is {size(finding.bytes)}."
    if suspect.ceiling is not None:
        finding.ceiling_bytes = round(suspect.most)
    if suspect.freed is not None and suspect.freed > 0.5 * finding.bytes:
        finding.confirmed = True
        finding.evidence.insert(min(len(finding.evidence), 3), f"{suspect.freed_by} {size(suspect.freed)}.")
    return finding


def _overall_rate(suspect: Suspect, evidence: Evidence) -> float:
    """Over the whole run, so that steps times rate is the growth even where that began late or has ended."""
    steps = max(evidence.end - evidence.first, 1)
    rate = suspect.held.added / steps
    if evidence.growth.growing:  # What was loaded once, at the start, is no part of a rate that goes on.
        later = (suspect.held.last - suspect.held.at(evidence.first + steps / 4)) / (0.75 * steps)
        rate = min(rate, later) if later > 0 else rate
    return suspect.scale * rate
