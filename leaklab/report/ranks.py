"""The runs of several workers of one job, side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.redacted import redacted_together
from leaklab.api.run import Run
from leaklab.model.result import SCHEMA, Json, place
from leaklab.model.safe_text import printable, shortened
from leaklab.model.units import counted, size
from leaklab.report import charts, html, markdown, terminal, wording
from leaklab.report.pages import render

_PRECEDENCE = ("stall", "leak", "bounded", "spike", "inconclusive", "steady")
_MOST_LINES_IN_CHART = 8


@dataclass
class _Job:
    workers: dict[str, Diagnosis]
    worst_first: list[str]
    verdict: str
    guilty: str | None
    summary: str


def workers_text(runs: Sequence[Run], *, redact: bool = False) -> str:
    return _text(_job(runs, redact))


def workers_dict(runs: Sequence[Run], *, redact: bool = False) -> Json:
    job = _job(runs, redact)
    findings = job.workers[job.guilty].result.findings if job.guilty else []
    return {
        "schema": SCHEMA,
        "type": "workers",
        "verdict": job.verdict,
        "worker": job.guilty,
        "summary": job.summary,
        "findings": [finding.to_dict() for finding in findings],
        "workers": [replace(run.result, worker=name).to_dict() for name, run in job.workers.items()],
    }


def workers_page(runs: Sequence[Run], *, redact: bool = False) -> str:
    job = _job(runs, redact)
    context = html.context(job.workers[job.worst_first[0]])
    drawn = [(name, job.workers[name]) for name in job.worst_first[:_MOST_LINES_IN_CHART]]
    return render(
        "workers.html",
        **context,
        job=job,
        runs=list(job.workers.items()),
        figures=html.figures(charts.overlay(drawn, (charts.RED, *charts.PALETTE) if job.guilty else charts.PALETTE)),
        markdown=markdown.summary(job.verdict, _text(job), context["facts"]),
    )


def _job(runs: Sequence[Run], redact: bool) -> _Job:
    shown = [run._current() for run in runs]
    files = [run.path.name for run in runs]
    if redact:
        shown = redacted_together(shown)
        files = [f"run {number}" for number in range(1, len(runs) + 1)]  # A file is often named after its host.
    names = _distinct([run.result.worker or file for run, file in zip(shown, files, strict=True)])
    workers = dict(zip(names, shown, strict=True))
    hourly = not all(run.timeline.clocks for run in shown)
    worst_first = sorted(workers, key=lambda name: _blame(workers[name], hourly))
    name, result = worst_first[0], workers[worst_first[0]].result
    alike = sum(run.result.verdict == result.verdict for run in shown)
    if result.verdict == "steady":
        return _Job(workers, worst_first, "steady", None, f"Steady: none of the {len(workers)} workers grows.")
    if result.verdict == "inconclusive":
        summary = f"Inconclusive: {alike} of {counted(len(workers), 'worker')} showed too little. No other grows."
        return _Job(workers, worst_first, "inconclusive", None, summary)
    trouble = {"stall": "stalls", "spike": "has a spike"}.get(result.verdict, "grows")
    where = next((f", at {place(top.file, top.line)}" for top in result.findings[:1] if top.file), "")
    others = f"{alike} of {len(workers)} workers have this verdict" if alike > 1 else "No other worker has this verdict"
    summary = f"{result.verdict.capitalize()}: {name} {trouble}{where}. {others}."
    return _Job(workers, worst_first, result.verdict, name, summary)


def _blame(run: Diagnosis, hourly: bool) -> tuple[int, float]:
    """Of workers that all stall, the one with the fewest steps is the one that the others wait for."""
    result = run.result
    rate = result.bytes_per_step * (run.timeline.steps_an_hour if hourly else 1)
    amount = {"stall": -result.steps, "leak": rate}.get(result.verdict, result.peak_bytes)
    return _PRECEDENCE.index(result.verdict), -amount


def _distinct(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{index}" for index, name in enumerate(names, 1)]


def _text(job: _Job) -> str:
    rows = [("worker", "verdict", "steps", "growth", "peak", "top finding")]
    for name, run in job.workers.items():
        timeline, result = run.timeline, run.result
        top = next((f"{top.kind} {place(top.file, top.line)}" for top in result.findings), "")
        figures = *wording.steps_and_growth(timeline, result), size(result.peak_bytes)
        rows.append((shortened(printable(name), 40), result.verdict, *figures, top))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    text = terminal.paragraphs([[job.summary], table])
    if job.guilty:
        text += f"\n\n{printable(job.guilty)}:\n{terminal.run_text(job.workers[job.guilty])}"
    return text
