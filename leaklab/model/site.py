"""A place in the user's code."""

from __future__ import annotations

from typing import NamedTuple


class Site(NamedTuple):
    """A line of a file."""

    file: str  # For a notebook cell, `Cell [n]`.
    line: int  # Line 0 names the file alone.
