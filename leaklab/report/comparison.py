"""Before and after, as text and as HTML."""

from __future__ import annotations

from typing import Any

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.diff.runs import Judgement, judge
from leaklab.model.result import Finding, place
from leaklab.model.units import size
from leaklab.report import charts, html, markdown, terminal, wording
from leaklab.report.pages import render
from leaklab.report.source import Source


def judged(before: Diagnosis, after: Diagnosis) -> Judgement:
    starts = [run.timeline.points[0].rss for run in (before, after) if run.shares_its_process and run.timeline.points]
    sliced = not (before.timeline.clocks and after.timeline.clocks)
    paces = [run.timeline.steps_an_hour for run in (before, after) if sliced]
    return judge(before.result, after.result, starts[1] - starts[0] if len(starts) == 2 else 0, paces)


def comparison_text(before: Diagnosis, after: Diagnosis) -> str:
    judgement = judged(before, after)
    changes = [
        f"{fate.capitalize() + ':':<8}{_name(finding)}" + (f": {amounts}" if amounts else "")
        for fate, finding, amounts in _changes(judgement)
    ]
    verdicts = [f"Before: {before.result.summary}", f"After:  {after.result.summary}"]
    remaining = [terminal.finding_lines(finding, Source(after.recording)) for finding in after.result.findings[:1]]
    return terminal.paragraphs([[judgement.summary], verdicts, changes, *remaining])


def comparison_page(before: Diagnosis, after: Diagnosis) -> str:
    context = _context(before, after)
    summary = markdown.summary(context["judgement"].outcome, comparison_text(before, after), context["facts"])
    old, new = (dict(html.facts(run.recording)) for run in (before, after))
    return render(
        "comparison.html",
        **context,
        figures=html.figures(_overlay(before, after)),
        environments=[(name, old.get(name, ""), new.get(name, "")) for name in {**old, **new}],
        markdown=summary,
    )


def comparison_fragment(before: Diagnosis, after: Diagnosis) -> str:
    return render("comparison_fragment.html", **_context(before, after), picture=html.picture(_overlay(before, after)))


def _context(before: Diagnosis, after: Diagnosis) -> dict[str, Any]:
    judgement = judged(before, after)
    runs = [("before", before), ("after", after)]
    return {**html.context(after), "judgement": judgement, "changes": _changes(judgement), "runs": runs}


def _overlay(before: Diagnosis, after: Diagnosis) -> list[charts.Chart]:
    return charts.overlay([("before", before), ("after", after)], (charts.ORANGE, charts.BLUE))


def _changes(judgement: Judgement) -> list[tuple[str, Finding, str]]:
    return [
        *(("went", old, wording.amount(old)) for old in judgement.went),
        *(("stayed", new, _both_amounts(old, new)) for old, new in judgement.stayed),
        *(("came", new, wording.amount(new)) for new in judgement.came),
    ]


def _both_amounts(old: Finding, new: Finding) -> str:
    if old.bytes_per_step and new.bytes_per_step and not new.ceiling_bytes:
        return f"{wording.amount(new)}, and {size(old.bytes_per_step)} before"
    return ", and ".join(filter(None, [wording.amount(new), wording.amount(old) and f"{wording.amount(old)} before"]))


def _name(finding: Finding) -> str:
    holder = f" in {finding.holder}" if finding.holder else ""
    return f"{finding.kind}{holder}" + (f" ({place(finding.file, finding.line)})" if finding.file else "")
