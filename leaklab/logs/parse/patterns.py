"""The pieces that the patterns of all messages share."""

from __future__ import annotations

import re

NUMBER = r"\d{1,20}"
SIZE = r"\d{1,20}(?:\.\d{0,9})?\s?(?:[KkMGTPE]i?B?|B|bytes)?"


def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern in which a space stands for a few or none.

    A wrapped line can gain or lose one.
    """
    return re.compile(source.replace(" ", r"\s{0,40}"))
