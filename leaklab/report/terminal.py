"""A run as a few lines of plain text."""

from __future__ import annotations

from collections.abc import Iterable

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.model.result import Finding, Result, place
from leaklab.model.safe_text import printable
from leaklab.model.units import counted, duration, size
from leaklab.report import wording
from leaklab.report.source import QuotedSource

# Findings, and sentences of evidence for each. With more, the verdict would scroll away.
_MOST_FINDINGS = 5
_MOST_EVIDENCE = 4


def run_text(run: Diagnosis) -> str:
    """Return the verdict, the top findings, what was not seen, and then the ledger, the ending and the notes."""
    result = run.result
    source = QuotedSource(run)
    findings = [finding_lines(finding, source) for finding in result.findings[:_MOST_FINDINGS]]
    if left_out := result.findings[_MOST_FINDINGS:]:
        findings.append([f"{counted(len(left_out), 'more finding')} can be read in the HTML or JSON report."])
    closing = [_ledger_line(run), _extent_line(run), wording.ending_sentence(result.ending)]
    closing += [f"Note: {note}" for note in result.notes]
    return paragraphs([[result.summary], *findings, unseen_lines(result), closing])


def paragraphs(groups: Iterable[Iterable[str]]) -> str:
    """Join groups of lines, with control characters made visible. Empty lines and groups are left out."""
    texts = []
    for lines in groups:
        text = "\n".join(printable(line) for line in lines if line)
        if text:
            texts.append(text)
    return "\n\n".join(texts)


def finding_lines(finding: Finding, source: QuotedSource) -> list[str]:
    """Return a finding's place and code, its summary, its evidence and its fix."""
    code = source.line(finding.file, finding.line)
    lines = [
        f"{place(finding.file, finding.line)}   {code}".strip(),
        f"  {finding.summary} [{finding.kind}, {finding.certainty}]",
    ]
    lines += [f"  - {sentence}" for sentence in finding.evidence[:_MOST_EVIDENCE]]
    if finding.fix:
        lines.append(f"  {wording.advice_label(finding)}: {finding.fix}")
    return lines


def unseen_lines(result: Result) -> list[str]:
    return [f"Not seen: {gap}" for gap in wording.unseen_in_brief(result)]


def _ledger_line(run: Diagnosis) -> str:
    result = run.result
    rows = wording.ledger_rows(result)
    if not rows:
        return ""
    total = wording.signed_size(sum(result.ledger.values()))
    parts = [f"{wording.owner_name(owner)} {wording.signed_size(count)}" for owner, count in rows]
    if run.ledger.since > 1:  # What a holder had by then is in its finding, and not here.
        total += f" since {run.timeline.unit} {run.ledger.since:,}"
    return f"Resident memory {total}: {', '.join(parts)}."


def _extent_line(run: Diagnosis) -> str:
    result = run.result
    steps = "no steps"
    if run.timeline.clocks:
        steps = f"{counted(result.steps, 'step')} of {result.step_clock}"
    return f"Saw {steps} in {duration(result.seconds)}, with a peak of {size(result.peak_bytes)}."
