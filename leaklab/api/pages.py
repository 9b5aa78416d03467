"""Saves the page of a Run or a Lab."""

from __future__ import annotations

import os

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.analysis.redacted import redacted
from leaklab.report import html
from leaklab.report.saving import write_text


def save_page(path: str | os.PathLike[str], run: Diagnosis, *, redact: bool) -> None:
    """Write one self-contained page, of the redacted diagnosis if `redact` is set."""
    if redact:
        run = redacted(run)
    write_text(path, html.run_page(run))
