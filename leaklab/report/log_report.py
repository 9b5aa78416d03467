"""The explanation of a log as text, as a page and as a notebook's output."""

from __future__ import annotations

import itertools
from typing import Any

from leaklab.api.explanation import Explanation
from leaklab.logs.causes.wording import amount
from leaklab.model.result import place
from leaklab.model.safe_text import printable
from leaklab.report import markdown


def text(explanation: Explanation) -> str:
    groups = [[explanation.summary, *(f"  - {line}" for line in explanation.evidence)]]
    for finding in explanation.findings:
        groups.append(
            [
                place(finding.file, finding.line),
                f"  {finding.summary} [{finding.kind}]",
                *(f"  - {line}" for line in finding.evidence),
                f"  Fix: {finding.fix}",
            ]
        )
    groups.append([f"Note: {note}" for note in explanation.notes])
    return "\n\n".join("\n".join(printable(line) for line in lines if line) for lines in groups if lines)


def page(explanation: Explanation) -> str:
    headline = explanation.summary.partition(":")[0].lower()
    return _render(
        "log.html", explanation, headline=headline, markdown=markdown.summary(headline, text(explanation), [])
    )


def fragment(explanation: Explanation) -> str:
    return _render("log_fragment.html", explanation)


def _render(template: str, explanation: Explanation, **context: Any) -> str:
    from leaklab.report.pages import render

    tone = "bad" if explanation.fatal else "good" if explanation.memory == "none" else "warning"
    return render(template, log=explanation, tone=tone, amount=amount, drawing=_drawing(explanation), **context)


def _drawing(explanation: Explanation) -> dict[str, Any] | None:
    """The pool and the request on one scale, in percent of the wider."""
    state = explanation.allocator
    if state is None:
        return None
    pool = state.reserved_bytes or state.limit_bytes
    layout = state.layout
    if not pool:
        return None
    scale = max(pool, state.limit_bytes or 0, explanation.requested_bytes or 0, state.in_use_bytes or 0)
    runs, left = [], 0.0
    for share, slices in itertools.groupby(layout):
        width = 100 * pool / scale * len(list(slices)) / len(layout)
        if share:
            runs.append((left, width, max(share, 0.35)))
        left += width
    if not layout and state.in_use_bytes:
        runs.append((0.0, 100 * state.in_use_bytes / scale, 1.0))
    return {
        "runs": runs,
        "pool": 100 * pool / scale,
        "limit": 100 * (state.limit_bytes or pool) / scale,
        "request": 100 * (explanation.requested_bytes or 0) / scale,
        "hole": 100 * (state.largest_hole_bytes or 0) / scale,
    }
