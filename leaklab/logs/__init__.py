"""A dead job's log to an explanation: source → excerpts → lines → scan → verdict."""

from __future__ import annotations

import os

from leaklab.errors import LeaklabError
from leaklab.logs import source
from leaklab.logs.excerpts import Excerpts
from leaklab.logs.explanation import Explanation
from leaklab.logs.lines import lines_of
from leaklab.logs.scan import Scan
from leaklab.logs.verdict import judge
from leaklab.views.masking import masked_within

__all__ = ["Explanation", "explain"]


def explain(path: str | os.PathLike[str] | None = None, *, text: str | None = None) -> Explanation:
    """Say which memory ran short in a job's log, whether that ended the job, and what to do.

    `path` may be compressed, or "-" for standard input. Give a pasted log as `text`.
    """
    if path is not None and text is None:
        excerpts = Excerpts(source.file_blocks(path))
    elif text is not None and path is None:
        excerpts = Excerpts(source.text_blocks(text))
    else:
        raise LeaklabError("explain needs either the path of a log or text=, and not both")
    scan = Scan()
    for first_number, excerpt in excerpts:
        for line in lines_of(excerpt, first_number):
            scan.read(line)
    if not scan.lines_read:
        raise LeaklabError(f"{'the text' if path is None else source.name_of(path)} is empty")
    explanation = judge(scan)
    explanation.notes += excerpts.notes()
    return masked_within(explanation)
