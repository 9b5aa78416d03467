"""The steps from a log to its answer: blocks, excerpts, lines, a scan and a verdict."""

from __future__ import annotations

import os
from collections.abc import Iterable

from leaklab.logs.answer import LogAnswer
from leaklab.logs.causes.verdict import judge
from leaklab.logs.parse.scan import LogScan
from leaklab.logs.read import files
from leaklab.logs.read.excerpts import Excerpts
from leaklab.logs.read.lines import lines_of
from leaklab.model.errors import LeaklabError
from leaklab.model.masking import masked_within


def answer_to_file(path: str | os.PathLike[str]) -> LogAnswer:
    """Explain a log that may be compressed, or standard input for "-"."""
    files.check_path(path)
    return _answer(files.file_blocks(path), files.name_of(path))


def answer_to_text(text: str) -> LogAnswer:
    """Explain a pasted log."""
    return _answer(files.text_blocks(text), "the text")


def _answer(blocks: Iterable[bytes], name: str) -> LogAnswer:
    excerpts = Excerpts(blocks)
    scan = LogScan()
    for first_number, excerpt in excerpts:
        for line in lines_of(excerpt, first_number):
            scan.read(line)
    if not scan.lines_read:
        raise LeaklabError(f"{name} is empty")
    answer = judge(scan)
    answer.notes += excerpts.notes()
    masked_answer: LogAnswer = masked_within(answer)
    return masked_answer
