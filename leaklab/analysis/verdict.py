"""The one place where a run gets its verdict."""

from __future__ import annotations

from typing import Literal

from leaklab.analysis.trouble import Trouble

Verdict = Literal["stall", "leak", "bounded", "spike", "inconclusive", "steady"]


def verdict_of(trouble: Trouble) -> Verdict:
    """Return the first verdict that applies, whichever memory it applies to."""
    if trouble.stall:
        return "stall"
    if trouble.leaks:
        return "leak"
    if trouble.growth.matters:
        return "bounded"
    if trouble.spikes or trouble.devices.spikes or trouble.devices.failure:
        return "spike"
    if trouble.doubts:
        return "inconclusive"
    return "steady"
