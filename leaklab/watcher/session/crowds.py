"""Slows the watchers in a job of many processes, so that together they cost what one does."""

from __future__ import annotations

from leaklab.system.budget import Budget
from leaklab.watcher.session.parts import SessionParts

_MOST_SLOWNESS = 20  # The thread then wakes twice a second, which a recording that may be cut short needs.
_MOST_SHARERS = 8  # With a smaller part of each budget, the first rise would be seen late.
_SLOWNESS_ONCE_GROWN = 2  # Then the answer matters more than the cost.
_FEWEST_FOR_A_CROWD = 3  # A launcher and one trainer are none.


def adjust_the_pace(parts: SessionParts, pythons: int) -> None:
    """`pythons` is the number of the job's Python processes."""
    has_steps = parts.clocks.leader is not None
    only_launches = not has_steps and parts.probes.children.bytes > parts.live_bytes.resident.read().anon
    slowness = 1
    sharers = 1
    if only_launches:
        slowness = _MOST_SLOWNESS
    elif pythons >= _FEWEST_FOR_A_CROWD:
        slowness = min(2 * pythons, _MOST_SLOWNESS)
        sharers = min(pythons, _MOST_SHARERS)
    if parts.has_grown():
        slowness = min(slowness, _SLOWNESS_ONCE_GROWN)
        sharers = 1
    parts.background.slowness = slowness
    Budget.sharers = sharers
