"""Live tensors that no holder leads to."""

from __future__ import annotations

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series


def unnamed(evidence: Evidence) -> Series:
    """Return their bytes, as the deep censuses saw them."""
    readings = []
    for step, census in evidence.censuses:
        if census.tensors is not None:
            live = sum(on_device.bytes for on_device in census.tensors.values())
            readings.append((step, live - (census.held_tensors or 0)))
    # After the program has ended, their keeper may have gone with its function. So only new highs count.
    highs = []
    for step, held in readings:
        if all(held >= other for other_step, other in readings if other_step <= step):
            highs.append((step, held))
    return Series([(0, 0), *highs])
