"""The summary that a page copies for a bug report."""

from __future__ import annotations

import re

from leaklab import __version__
from leaklab.model.safe_text import printable, shortened

_LONGEST_LINE = 1000
_MOST_LINES = 100


def summary(verdict: str, text: str, facts: list[tuple[str, str]]) -> str:
    environment = "\n".join(printable(f"{name}: {value}") for name, value in facts if name != "host")
    parts = [f"### leaklab {__version__}: {verdict}", _fenced(text)]
    if environment:
        parts.append(f"<details><summary>Environment</summary>\n\n{_fenced(environment)}\n\n</details>")
    return "\n\n".join(parts) + "\n"


def _fenced(text: str) -> str:
    """Inside a fence that is longer than any in it, a user's text stays text."""
    text = "\n".join(shortened(line, _LONGEST_LINE) for line in text.split("\n")[:_MOST_LINES])
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}text\n{text}\n{fence}"
