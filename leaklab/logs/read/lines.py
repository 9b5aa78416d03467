"""Turns text as terminals, launchers and editors leave it into the lines that the program wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from leaklab.logs.read import prefixes, wrapping
from leaklab.model.masking import masked
from leaklab.model.safe_text import shortened

_LONGEST, _OVERLAP = 2000, 300

# Colours and cursor moves, also as syslog, `cat -v` and a browser spell the escape, and window titles.
_ESCAPES = re.compile(r"(?:\x1b|#033|\^\[|␛|\ufffd)\[[0-9;?]{0,30}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,200}\x07|\x1b\(B")
_INVISIBLE = re.compile("[\ufeff\u200b\x07]")
_TYPOGRAPHY = {"\xa0": " ", "\u202f": " ", "“": '"', "”": '"', "‘": "'", "’": "'"}
_REDRAW = re.compile(r"[\r\x08]+")
_PREAMBLE = (
    r"(?:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}: ?(?P<old>[IWEF]) "
    r"|(?P<new>[IWEF])\d{4} \d\d:\d\d:[\d.]{1,20} {1,9}\d{1,20} )"
)
_LOGGED = re.compile(rf"(?:{_PREAMBLE}|(?P<oldest>[IWEF]) )\S{{1,250}}:\d{{1,6}}\] ?")
# What is written to standard error lands right behind a progress bar that has no line end.
_GLUED = re.compile(rf"{_PREAMBLE}|Traceback \(most recent|(?<=[\d\]a-z])Killed$|terminate called after")
_JSON_MESSAGES = ("log", "message", "textPayload", "msg", "MESSAGE", "data")


class Line(NamedTuple):
    """One message. `number` counts line feeds, as editors and `grep -n` do."""

    number: int
    text: str
    worker: str = ""
    level: str = ""

    def cited(self) -> str:
        return f"line {self.number}: {shortened(masked(self.text.strip()), 260)}"


def lines_of(text: str, first_number: int = 1) -> Iterator[Line]:
    coloured, text = text, _ESCAPES.sub("", text)
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
        for typeset, plain in _TYPOGRAPHY.items():
            text = text.replace(typeset, plain)
    rows = [row.rstrip("\r") for row in text.split("\n")]
    as_written = [row.rstrip("\r") for row in coloured.split("\n")]
    for offset, row in wrapping.unwrapped(prefixes.without_margin(rows), as_written):
        worker = ""
        for drawn in _REDRAW.split(_from_json(row)):
            prefix = prefixes.split(drawn)
            worker = prefix.worker or worker
            for piece in _unglued(prefix.rest.rstrip()):
                logged = _LOGGED.match(piece)
                level = logged["old"] or logged["new"] or logged["oldest"] if logged else ""
                message = piece[logged.end() :] if logged else piece
                for start in range(0, max(len(message) - _OVERLAP, 1), _LONGEST - _OVERLAP):
                    if part := message[start : start + _LONGEST]:
                        yield Line(first_number + offset, part, worker, level)


def _unglued(text: str) -> Iterator[str]:
    start = 0
    for match in _GLUED.finditer(text, 1):
        # IPython heads a traceback with the name of the error and a run of spaces.
        if not text.endswith("  ", 0, match.start()) or not match[0].startswith("Traceback"):
            yield text[start : match.start()]
            start = match.start()
    yield text[start:]


def _from_json(row: str) -> str:
    """Docker and cloud loggers keep each line in a JSON object, and a notebook in a JSON string."""
    bare = row.strip().removesuffix(",")
    if bare[:1] + bare[-1:] not in ("{}", '""'):
        return row
    try:
        value = json.loads(bare)
    except (ValueError, RecursionError):
        return row
    if isinstance(value, dict):
        value = next((value[key] for key in _JSON_MESSAGES if key in value), None)
    return _ESCAPES.sub("", value).replace("\n", "\r") if isinstance(value, str) else row
