"""The summary that a page copies for a bug report."""

from __future__ import annotations

import re

from leaklab import __version__
from leaklab.model.safe_text import printable, shortened

# Characters and lines. The summary has to fit into an issue's text box.
_LONGEST_LINE = 1000
_MOST_LINES = 100
_SHORTEST_FENCE = 3


def summary(verdict: str, text: str, environment: dict[str, str]) -> str:
    """Return a heading, the terminal's text, and the environment without the host's name."""
    parts = [f"### leaklab {__version__}: {verdict}", _fenced(text)]
    rows = [printable(f"{name}: {value}") for name, value in environment.items() if name != "host"]
    if rows:
        table = _fenced("\n".join(rows))
        parts.append(f"<details><summary>Environment</summary>\n\n{table}\n\n</details>")
    return "\n\n".join(parts) + "\n"


def _fenced(text: str) -> str:
    """Put a text inside a fence that is longer than any in it, so that it stays text."""
    lines = text.split("\n")[:_MOST_LINES]
    text = "\n".join(shortened(line, _LONGEST_LINE) for line in lines)
    most_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(_SHORTEST_FENCE, most_backticks + 1)
    return f"{fence}text\n{text}\n{fence}"
