"""Keeps text that came from a user's program from acting on a terminal or a page."""

from __future__ import annotations

import re

# Control characters but the tab, line separators, overrides of writing direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""One line in which an escape or a line break is spelled out, as `\x1b` or `\n`."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, length: int) -> str:
    """Cut out the middle, since both ends of a name or a line say more."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"
