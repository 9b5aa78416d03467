"""Tells a trend from warm-up, a plateau, a single jump and a sawtooth."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leaklab.analysis import thresholds

Readings = Sequence[tuple[float, float]]  # Each is a step and a value.
Array = NDArray[np.float64]
Shape = Literal[
    "short",  # There are too few readings to say.
    "flat",
    "growing",
    "slowing",  # It bends toward a ceiling.
    "levelled",  # It grew once.
]

# These only bound the work of a fit.
_MOST_READINGS_FOR_A_SLOPE = 200
_BLOCKS_FOR_A_SLOPE = 100
_BLOCKS_FOR_AN_ONSET = 60


@dataclass(frozen=True)
class Trend:
    """The shape of a series, and the line that fits its later part."""

    shape: Shape
    rate: float = 0.0  # For each step, over the steps from `start` on.
    rate_error: float = 0.0
    start: float = 0.0  # Where the fit begins.
    onset: float = 0.0  # Where the growth began: 0 unless it began late.
    rise: float = 0.0  # Over the whole series.
    to_come: float = 0.0  # What a slowing series has yet to gain.
    floor: float = 0.0  # The least rate that would have counted as growing.

    @property
    def growing(self) -> bool:
        return self.shape == "growing"


def fit(readings: Readings, smallest_rise: float = thresholds.SMALLEST_RISE) -> Trend:
    """Return the trend of a series. It grows if one of its tails rises throughout, by more than the noise."""
    if len(readings) < 2:
        return Trend("short")
    x, y = np.array(readings, dtype=float).T
    edge = max(len(x) // thresholds.EDGES_IN_A_SERIES, 1)
    rise = float(np.median(y[-edge:]) - np.median(y[:edge]))
    if len(x) < thresholds.FEWEST_POINTS or x[-1] <= x[0]:
        return Trend("short", rate=slope(readings), start=x[0], rise=rise)

    tooth = _largest_fall(x, y)
    tails = [_Tail(x, y, share, smallest_rise) for share in thresholds.TAIL_SHARES]
    longest = tails[0]
    floor = max(longest.floor, thresholds.SURELY_SEEN_TIMES_THE_SCATTER * longest.scatter / longest.span)
    tail = _rising_tail(tails, tooth)
    if tail is None or _has_stopped(x, y):
        shape: Shape = "flat"
        if rise > max(smallest_rise, thresholds.TIMES_A_TOOTH * tooth):
            shape = "levelled"
        return Trend(shape, longest.rate, longest.error, start=x[0], rise=rise, floor=floor)
    to_come = tail.remaining_if_slowing()
    if to_come is not None:
        return Trend("slowing", tail.rate, tail.error, start=tail.x[0], rise=rise, to_come=to_come, floor=floor)
    onset = _onset(x, y, tooth)
    if onset > tail.x[0]:
        tail = _Tail(x, y, (x[-1] - onset) / (x[-1] - x[0]), smallest_rise)
    return Trend("growing", tail.rate, tail.error, start=tail.x[0], onset=onset, rise=rise, floor=floor)


def _rising_tail(tails: list[_Tail], tooth: float) -> _Tail | None:
    """Return the longest tail that rises throughout."""
    for tail in tails:
        if len(tail.x) < thresholds.FEWEST_POINTS_IN_A_TAIL or not tail.rises_throughout():
            continue
        # The last tooth of a saw looks like a leak that began late.
        if tail.rise >= thresholds.TIMES_A_TOOTH * tooth or (tail is tails[0] and tail.is_straight()):
            return tail
    return None


def slope(readings: Readings) -> float:
    """Return the slope of Theil and Sen, over the pairs that lie far apart. Near pairs on a staircase all say zero."""
    if len(readings) < 2:
        return 0.0
    x, y = np.array(readings, dtype=float).T
    if len(x) > _MOST_READINGS_FOR_A_SLOPE:
        x, y = _block_medians(x, y, _BLOCKS_FOR_A_SLOPE)
    run = x[None, :] - x[:, None]
    climb = y[None, :] - y[:, None]
    far_apart = run > (x.max() - x.min()) / 3
    if not far_apart.any():
        return 0.0
    return float(np.median(climb[far_apart] / run[far_apart]))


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
    if len(dips) >= thresholds.FEWEST_DIPS and dips[-1] - dips[0] > len(x) / 3:
        level = np.interp(x, x[dips], y[dips])
        depth = np.interp(x, x[dips], depths[dips])
        beside_a_temporary = (envelope - level > depth / 2) & (x >= x[dips[0]])
        dips_go_on = len(x) - dips[-1] <= thresholds.DIPS_GO_ON_TIMES * np.diff(dips).max()
        if dips_go_on and beside_a_temporary[dips[-1] : end].any():
            end = min(end, dips[-1] + 1)  # The next dip is merely unseen.
        envelope = np.where(beside_a_temporary & (x <= x[dips[-1]]), level, envelope)
    return list(zip(x[:end], envelope[:end], strict=True))


def _block_medians(x: Array, y: Array, count: int) -> tuple[Array, Array]:
    """Cut a series into blocks of equal span, and return the median of each that has readings."""
    edges = np.searchsorted(x, np.linspace(x[0], x[-1], count + 1)[1:-1])
    bounds = [0, *edges.tolist(), len(x)]
    blocks = [slice(start, end) for start, end in itertools.pairwise(bounds) if start < end]
    # On so few readings, NumPy's median takes ten times as long.
    block_x = [statistics.median(x[block].tolist()) for block in blocks]
    block_y = [statistics.median(y[block].tolist()) for block in blocks]
    return np.array(block_x), np.array(block_y)


def _medians_of_three(y: Array) -> Array:
    """Remove single outliers. The result lacks the first and the last reading."""
    return np.asarray(np.median([y[:-2], y[1:-1], y[2:]], axis=0))


def _after_start_up(x: Array) -> NDArray[np.bool_]:
    return np.asarray(x >= x[0] + thresholds.START_UP_SHARE * (x[-1] - x[0]))


def _largest_fall(x: Array, y: Array) -> float:
    """Return the most that the program has been seen to give back: a tooth of its saw."""
    y = y[_after_start_up(x)]
    if len(y) >= 2 * thresholds.FEWEST_POINTS:
        y = _medians_of_three(y)
    return float(np.max(np.maximum.accumulate(y) - y))


def _has_stopped(x: Array, y: Array) -> bool:
    """Whether it has now stood still for much longer than it ever paused before, as a full buffer does."""
    jitter = float(np.median(np.abs(np.diff(y, 2))))
    highest = np.maximum.accumulate(_medians_of_three(y))
    x = x[1:-1]
    span = x[-1] - x[0]
    warmed_up = x[0] + (1 - thresholds.TAIL_SHARES[0]) * span
    gained = highest[-1] - np.interp(warmed_up, x, highest)
    tolerance = max(thresholds.STILL_TIMES_THE_JITTER * jitter, thresholds.STILL_SHARE_OF_GROWTH * gained)

    overtaken_at = np.searchsorted(highest, highest + tolerance, side="right")
    moving = overtaken_at < len(x)  # Some later reading is clearly higher.
    if not moving.any() or np.sum(~moving) < thresholds.FEWEST_STILL_POINTS:
        return False
    still_since = x[~moving][0]
    pauses = x[overtaken_at[moving]] - x[moving]
    longest_pause = np.max(pauses[x[moving] >= still_since / 2], initial=0)
    long_enough = max(thresholds.STILL_SHARE_OF_RUN * span, thresholds.STILL_TIMES_THE_PAUSE * longest_pause)
    return bool(x[-1] - still_since > long_enough)


def _onset(x: Array, y: Array, tooth: float) -> float:
    """Return the knee of the best flat-then-straight line, or 0 unless that fits far better than one straight line."""
    later = _after_start_up(x)
    x, y = _block_medians(x[later], y[later], _BLOCKS_FOR_AN_ONSET)

    def misfit(knee: float) -> float:
        design = np.stack([np.ones_like(x), np.maximum(x - knee, 0)], axis=1)
        fitted = design @ np.linalg.lstsq(design, y, rcond=None)[0]
        return float(np.sum((fitted - y) ** 2))

    knee = min(x[: max(len(x) - thresholds.FEWEST_BLOCKS, 1)], key=misfit)
    is_late = knee > x[0] + thresholds.LATE_ONSET_SHARE * (x[-1] - x[0])
    fits_far_better = misfit(knee) < thresholds.KNEE_MISFIT_SHARE * misfit(x[0])
    if is_late and fits_far_better and y[-1] - y[0] > tooth:
        return float(knee)
    return 0.0


class _Tail:
    """The last part of a series, as block medians."""

    def __init__(self, x: Array, y: Array, share: float, smallest_rise: float) -> None:
        inside = x >= min(x[-1] - share * (x[-1] - x[0]), x[-2])
        self.x = x[inside]
        self.y = y[inside]
        self.span = max(float(self.x[-1] - self.x[0]), 1.0)
        self.block_x, self.block_y = _block_medians(self.x, self.y, thresholds.BLOCKS)
        self.rate = slope(list(zip(self.x, self.y, strict=True)))
        self.rise = self.rate * self.span
        self.scatter = float(np.std(self.block_y - self.rate * self.block_x))
        self.error = 2 * self.scatter / self.span
        negligible = min(thresholds.NEGLIGIBLE_RATE * self.span, thresholds.BOOKKEEPING_TOTAL)
        negligible = negligible * smallest_rise / thresholds.SMALLEST_RISE
        self.floor = max(smallest_rise, negligible, thresholds.SEEN_TIMES_THE_SCATTER * self.scatter) / self.span

    def is_straight(self) -> bool:
        return self.rise > thresholds.STRAIGHT_TIMES_THE_SCATTER * self.scatter

    def rises_throughout(self) -> bool:
        """Whether it rises above the noise, still does at its end, and not just in two jumps."""
        if self.rate <= self.floor or len(self.block_y) < thresholds.FEWEST_BLOCKS:
            return False
        total = self.block_y[-1] - self.block_y[0]
        without_jumps = total - np.sort(np.diff(self.block_y))[-2:].sum()
        can_tell_jumps = len(self.block_y) >= thresholds.FEWEST_BLOCKS_FOR_JUMPS
        if can_tell_jumps and without_jumps < thresholds.SHARE_BESIDE_JUMPS * total:
            return False
        first, _, last = self._rates(3)
        return last > thresholds.STILL_RISING_SHARE * self.rate and first > -self.rate

    def remaining_if_slowing(self) -> float | None:
        """Return what is yet to come of growth that halves again and again, or None for any other."""
        first, middle, last = self._rates(3)
        if last >= thresholds.SLOWING_LAST_TO_FIRST * first or last >= thresholds.SLOWING_LAST_TO_MIDDLE * middle:
            return None
        if middle >= thresholds.SLOWING_MIDDLE_TO_FIRST * first or not self._bends() or self._has_evened_out(last):
            return None
        ratio = min(last / middle, thresholds.SLOWING_LAST_TO_MIDDLE)
        return last * self.span / 3 * ratio / (1 - ratio)  # The rest of a geometric series of thirds.

    def _bends(self) -> bool:
        """Whether a parabola fits clearly better than a line. If not, the bend is noise."""
        along = (self.block_x - self.block_x[0]) / self.span
        parabola = np.polyval(np.polyfit(along, self.block_y, 2), along)
        return bool(np.std(self.block_y - parabola) <= thresholds.BEND_SCATTER_SHARE * self.scatter)

    def _has_evened_out(self, last_rate: float) -> bool:
        """Whether it has dropped to a lower but even rate, which has no ceiling."""
        *_, earlier, later = self._rates(6)
        is_even = later > thresholds.EVEN_RATE_SHARE * earlier > 0
        return is_even and last_rate * self.span > thresholds.EVEN_RATE_TIMES_THE_SCATTER * self.scatter

    def _rates(self, parts: int) -> list[float]:
        """Return the rate in each of so many equal parts."""
        edges = np.linspace(self.block_x[0], self.block_x[-1], parts + 1)
        levels = np.interp(edges, self.block_x, self.block_y)
        return [float(rate) for rate in np.diff(levels) / np.diff(edges)]
