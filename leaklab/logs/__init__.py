"""A dead job's log to an explanation: source → excerpts → lines → scan → verdict."""

from __future__ import annotations

import os

from leaklab.api.explanation import Explanation
from leaklab.logs.causes.verdict import judge
from leaklab.logs.parse.scan import Scan
from leaklab.logs.read import files
from leaklab.logs.read.excerpts import Excerpts
from leaklab.logs.read.lines import lines_of
from leaklab.model.errors import LeaklabError
from leaklab.model.masking import masked_within

__all__ = ["Explanation", "explain"]


def explain(path: str | os.PathLike[str] | None = None, *, text: str | None = None) -> Explanation:
    """Say which memory ran short in a job's log, whether that ended the job, and what to do.

    `path` may be compressed, or "-" for standard input. Give a pasted log as `text`.
    """
    if path is not None and text is None:
        excerpts = Excerpts(files.file_blocks(path))
    elif text is not None and path is None:
        excerpts = Excerpts(files.text_blocks(text))
    else:
        raise LeaklabError("explain needs either the path of a log or text=, and not both")
    scan = Scan()
    for first_number, excerpt in excerpts:
        for line in lines_of(excerpt, first_number):
            scan.read(line)
    if not scan.lines_read:
        raise LeaklabError(f"{'the text' if path is None else files.name_of(path)} is empty")
    explanation = judge(scan)
    explanation.notes += excerpts.notes()
    return masked_within(explanation)
