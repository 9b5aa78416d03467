"""A run as HTML: the self-contained report, and the pieces that a notebook shows."""

from __future__ import annotations

import importlib
import shlex
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.diff import between_steps
from leaklab.analysis.redacted import redacted
from leaklab.model.masking import masked_command, masked_within
from leaklab.recording.contents import Recording
from leaklab.report import charts, markdown, terminal, wording
from leaklab.report.pages import compile_templates, render
from leaklab.report.source import Source


def get_ready() -> None:
    """The part of making a page that needs no run, which is most of it."""
    importlib.import_module("leaklab.report.drawing")
    compile_templates("base.html", "run.html", "parts.html", "difference.html")


def run_page(run: Diagnosis, *, redact: bool = False) -> str:
    run = redacted(run) if redact else run
    steps = between_steps.telling_steps(run.recording, run.timeline)
    return render(
        "run.html",
        **context(run),
        figures=figures(charts.of_run(run)),
        difference=between_steps.between(run.recording, run.timeline, *steps) if run.timeline.steps else None,
        markdown=markdown.summary(run.result.verdict, terminal.run_text(run), facts(run.recording)),
    )


def run_fragment(run: Diagnosis) -> str:
    """Verdict, chart and findings in markup that still reads well once styles and scripts are stripped."""
    return render("run_fragment.html", **context(run), picture=picture(charts.of_run(run)))


def context(run: Diagnosis) -> dict[str, Any]:
    """What the templates of a run's parts expect."""
    return {
        "recording": run.recording,
        "timeline": run.timeline,
        "result": run.result,
        "source": Source(run.recording),
        "facts": facts(run.recording),
        "wording": wording,
        "owner_colour": charts.owner_colour,
    }


def figures(shown: Sequence[charts.Chart]) -> list[tuple[charts.Chart, str]]:
    from leaklab.report import drawing

    return [(chart, drawing.svg(chart)) for chart in shown]


def picture(shown: Sequence[charts.Chart]) -> str | None:
    from leaklab.report import drawing

    return drawing.png_address(shown) if shown else None


def facts(recording: Recording) -> list[tuple[str, str]]:
    """What a reader of a bug report asks first: what ran, where, and with which versions."""
    header = recording.header
    started = header.started and datetime.fromtimestamp(header.started, timezone.utc)
    # A kernel's command line says nothing about the job.
    command = (header.command or []) if header.mode not in ("lab", "watch") else []
    rows = {
        "command": shlex.join(masked_command(command)),
        "started": started and f"{started:%Y-%m-%d %H:%M} UTC",
        "host": header.host,
        "worker": recording.worker,
        **masked_within(recording.environment),
    }
    return [(name, str(value)) for name, value in rows.items() if value][:60]
