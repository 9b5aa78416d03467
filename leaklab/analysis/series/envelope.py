"""The level of a series whose samples fall anywhere in a step, and so catch its temporaries."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leaklab.analysis import thresholds
from leaklab.analysis.series.robust import Array, Readings, largest_fall


def lower_envelope(readings: Readings) -> Readings:
    """Remove the temporaries that samples catch when they fall anywhere in a step. A ramp stays as it is."""
    if len(readings) < 2 * thresholds.FEWEST_POINTS:
        return readings
    x, y = np.array(readings, dtype=float).T
    width = thresholds.ENVELOPE_WIDTH
    lows = sliding_window_view(y, width).min(axis=1)
    without_peaks = sliding_window_view(np.pad(lows, width - 1, mode="edge"), width).max(axis=1)
    return _down_to_dips(x, y, without_peaks)


def _down_to_dips(x: Array, y: Array, envelope: Array) -> Readings:
    """Lower an envelope to the dips of the series.

    Where a step spends most of its time beside a temporary, only the odd sample shows the level without it.
    """
    depths = np.pad(np.minimum(y[:-2], y[2:]) - y[1:-1], 1)
    dips = np.flatnonzero(depths > max(thresholds.SMALLEST_RISE, thresholds.DIP_SHARE * np.ptp(y)))
    end = len(x) - (thresholds.ENVELOPE_WIDTH - 1)  # The envelope's last readings see nothing after them.
    if y[-1] - envelope[end - 1] > thresholds.TIMES_A_TOOTH * largest_fall(y):  # No temporary was ever so large.
        envelope = np.concatenate([envelope[:end], np.minimum.accumulate(y[: end - 1 : -1])[::-1]])
        end = len(x)
    if len(dips) >= thresholds.FEWEST_DIPS and dips[-1] - dips[0] > len(x) / 3:
        level = np.interp(x, x[dips], y[dips])
        depth = np.interp(x, x[dips], depths[dips])
        beside_a_temporary = (envelope - level > depth / 2) & (x >= x[dips[0]])
        dips_go_on = len(x) - dips[-1] <= thresholds.DIPS_GO_ON_TIMES * np.diff(dips).max()
        if dips_go_on and beside_a_temporary[dips[-1] : end].any():
            end = min(end, dips[-1] + 1)  # The next dip is merely unseen.
        envelope = np.where(beside_a_temporary & (x <= x[dips[-1]]), level, envelope)
    return list(zip(x[:end], envelope[:end], strict=True))
