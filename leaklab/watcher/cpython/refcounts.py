"""Counts the references to objects, without those that the counting adds."""

from __future__ import annotations

import sys
from typing import Any


def references_to(objects: list[Any]) -> list[int]:
    """Count the references to each object, apart from the one that this list holds."""
    counts = list(map(sys.getrefcount, objects))
    # What a list and the call itself add differs between versions, so it is measured.
    ours = next(map(sys.getrefcount, [object()]))
    return [count - ours for count in counts]
