"""An explanation without any text of the log: its figures stay, and of its sentences only leaklab's own words."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from leaklab.api.explanation import AllocatorState, Explanation
from leaklab.logs.causes.wording import PYTHON_FILE
from leaklab.logs.parse.oom_messages import FORMS, Grade
from leaklab.model.result import Finding, place
from leaklab.recording import vocabulary

_LEFT_OUT = "…"
_KILLS = {form.name for form in FORMS if form.grade in (Grade.SIGKILL, Grade.VANISHED)}
_ALLOCATOR = re.compile(
    r"(?:GPU_\d{1,3}|gpu_host|cuda_host)_bfc|gpu_async_\d{1,3}|cpu|mklcpu|bfc_cpu_allocator_for_gpu",
)
_BUFFER_SHAPE = re.compile(r"(?:pred|b?f(?:16|32|64)|[suc](?:8|16|32|64|128))\[[\d,]*\]")
_PIECE = re.compile(
    rf"(?P<lead>: )?`(?P<quote>[^`]*)`|(?P<kept>{PYTHON_FILE.pattern}|{_BUFFER_SHAPE.pattern})|\w+(?:-\w+)*",
)


def redacted(explanation: Explanation) -> Explanation:
    """Every field that is not named here holds numbers, or one of a few fixed words."""
    return replace(
        explanation,
        summary=_sentence(explanation.summary),
        findings=[_finding(finding) for finding in explanation.findings],
        dtype=explanation.dtype if explanation.dtype in vocabulary.DTYPES else None,
        op=_name(explanation.op),
        file=_file(explanation.file),
        worker=None,
        allocator=explanation.allocator and _allocator(explanation.allocator),
        evidence=_line_numbers(explanation.evidence),
        notes=[_sentence(note) for note in explanation.notes],
    )


def _finding(finding: Finding) -> Finding:
    return replace(
        finding,
        summary=_sentence(finding.summary),
        fix=_sentence(finding.fix),
        evidence=_line_numbers(finding.evidence),
        file=_file(finding.file),
        holder=_name(finding.holder),
    )


def _allocator(state: AllocatorState) -> AllocatorState:
    blocks = [
        {
            "bytes": block["bytes"],
            "count": block["count"],
            "op": block["op"] and (_name(block["op"]) or _LEFT_OUT),
            "shape": block["shape"] if _BUFFER_SHAPE.fullmatch(block["shape"]) else "",
        }
        for block in state.blocks
    ]
    return replace(state, name=state.name if _ALLOCATOR.fullmatch(state.name or "") else None, blocks=blocks)


def _sentence(text: str) -> str:
    """A sentence quotes the log between backticks. Should it do so elsewhere, only leaklab's own words get through."""
    return _PIECE.sub(_piece, text)


def _piece(found: re.Match[str]) -> str:
    source, words = _own_wording()
    if found["quote"] is None:
        word = found[0]
        if found["kept"] or word in words or word.isdecimal() or _ALLOCATOR.fullmatch(word):
            return word
        return "an exception" if word.endswith(("Error", "Exception", "Interrupt")) else _LEFT_OUT
    quote = found["quote"]
    if f"`{quote}`" in source or quote in _KILLS:
        return found[0]
    if found["lead"]:  # A message, of which nothing stays.
        return ""
    return f"`{_name(quote) or _LEFT_OUT}`"


def _name(name: str | None) -> str | None:
    """An op's type or the name of one of Keras's steps, without the scopes that the user has named."""
    if not name:
        return None
    function = name.rpartition(".")[2]
    return function if function in vocabulary.KERAS_STEPS else vocabulary.op_type(name)


def _file(path: str | None) -> str | None:
    name = place(path, None)
    return name if PYTHON_FILE.fullmatch(name) else None


def _line_numbers(evidence: list[str]) -> list[str]:
    return list(dict.fromkeys(found[0] for line in evidence if (found := re.match(r"line \d+", line))))


@functools.cache
def _own_wording() -> tuple[str, frozenset[str]]:
    source = vocabulary.own_source("logs")
    return source, vocabulary.ERRORS.union(vocabulary.DTYPES, re.findall(r"\w+(?:-\w+)*", source))
