"""A run as a few lines of plain text."""

from __future__ import annotations

from collections.abc import Iterable

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.result import Finding, Result, place
from leaklab.model.safe_text import printable
from leaklab.model.units import counted, duration, size
from leaklab.report import wording
from leaklab.report.source import Source

_MOST_FINDINGS = 5
_MOST_EVIDENCE = 4


def run_text(run: Diagnosis) -> str:
    timeline, result = run.timeline, run.result
    source = Source(run.unmasked_recording)
    findings = [finding_lines(finding, source) for finding in result.findings[:_MOST_FINDINGS]]
    if rest := result.findings[_MOST_FINDINGS:]:
        findings.append([f"{counted(len(rest), 'smaller finding')} can be read in the HTML or JSON report."])
    closing = [
        _ledger_line(result),
        _extent_line(timeline, result),
        wording.ending_sentence(result.ending),
        *(f"Note: {note}" for note in result.notes),
    ]
    return paragraphs([[result.summary], *findings, closing])


def paragraphs(groups: Iterable[Iterable[str]]) -> str:
    texts = ("\n".join(printable(line) for line in lines if line) for lines in groups)
    return "\n\n".join(text for text in texts if text)


def finding_lines(finding: Finding, source: Source) -> list[str]:
    heading = f"{place(finding.file, finding.line)}   {source.line(finding.file, finding.line)}".strip()
    return [
        heading,
        f"  {finding.summary} [{finding.kind}, {wording.certainty(finding)}]",
        *(f"  - {evidence}" for evidence in finding.evidence[:_MOST_EVIDENCE]),
        f"  Fix: {finding.fix}" if finding.fix else "",
    ]


def _ledger_line(result: Result) -> str:
    parts = [
        f"{wording.owner_name(owner)} {wording.signed_size(count)}" for owner, count in wording.ledger_rows(result)
    ]
    return f"Resident memory {wording.signed_size(sum(result.ledger.values()))}: {', '.join(parts)}." if parts else ""


def _extent_line(timeline: Timeline, result: Result) -> str:
    steps = f"{counted(result.steps, 'step')} of {result.step_clock}" if timeline.clocks else "no steps"
    return f"Saw {steps} in {duration(result.seconds)}, with a peak of {size(result.peak_bytes)}."
