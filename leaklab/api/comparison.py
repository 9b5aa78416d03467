"""Two runs, before and after a change, and the ways to show them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.redacted import redacted_together
from leaklab.api.diagnosable import Diagnosable, current_diagnosis
from leaklab.api.run import Run, load
from leaklab.model.errors import LeaklabError
from leaklab.model.result import SCHEMA, Json
from leaklab.report import comparison as view
from leaklab.report.saving import write_text

if TYPE_CHECKING:
    from leaklab.notebook.lab import Lab


class Comparison:
    """`outcome` is fixed, better, unchanged, worse or inconclusive. `went`, `stayed` and `came` are findings."""

    def __init__(self, before: Diagnosis, after: Diagnosis) -> None:
        self._runs = before, after
        self.before, self.after = before.result, after.result
        judgement = view.judged(before, after)
        self.outcome, self.summary = judgement.outcome, judgement.summary
        self.went, self.came = judgement.went, judgement.came
        self.stayed = [new for _, new in judgement.stayed]

    def to_dict(self, redact: bool = False) -> Json:
        shown = Comparison(*self._shown(redact))
        return {
            "schema": SCHEMA,
            "type": "comparison",
            "outcome": shown.outcome,
            "summary": shown.summary,
            **{name: [finding.to_dict() for finding in getattr(shown, name)] for name in ("went", "stayed", "came")},
            "before": shown.before.to_dict(),
            "after": shown.after.to_dict(),
        }

    def text(self, redact: bool = False) -> str:
        return view.comparison_text(*self._shown(redact))

    def save_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write one self-contained page. `redact` keeps only figures and the names in your code."""
        write_text(path, view.comparison_page(*self._shown(redact)))

    def __str__(self) -> str:
        return self.text()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": self.text(), "text/html": view.comparison_fragment(*self._runs)}

    def _shown(self, redact: bool) -> tuple[Diagnosis, Diagnosis]:
        before, after = redacted_together(self._runs) if redact else self._runs
        return before, after


def compare(before: Run | Lab | str | os.PathLike[str], after: Run | Lab | str | os.PathLike[str]) -> Comparison:
    """Say whether the trouble of `before` is gone in `after`. Each is a run, a Lab or the path of a recording."""
    return Comparison(_opened(before), _opened(after))


def _opened(run: Any) -> Diagnosis:
    if isinstance(run, (str, os.PathLike)):
        run = load(run)
    if isinstance(run, Diagnosable):
        return current_diagnosis(run)
    if not hasattr(run, "_current"):  # OLD
        raise LeaklabError(f"compare takes runs, Labs or paths of recordings, and was given a {type(run).__name__}")
    return run._current()
