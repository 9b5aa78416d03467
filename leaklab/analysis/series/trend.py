"""Tells a trend from warm-up, a plateau, a single jump and a sawtooth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leaklab.analysis import thresholds

Readings = Sequence[tuple[float, float]]
Array = NDArray[np.float64]

_TAILS = (0.8, 0.5, 0.25)
_BLOCKS = 12
_FEWEST_DIPS = 4
_SEEN, _SURELY_SEEN = 5, 12  # A rise, in units of the scatter of the blocks.


@dataclass(frozen=True)
class Trend:
    """`shape` is short (too few points), flat, growing, slowing (toward a ceiling) or levelled (it grew once)."""

    shape: str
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


def fit(series: Readings, smallest_rise: float = thresholds.SMALLEST_RISE) -> Trend:
    if len(series) < 2:
        return Trend("short")
    x, y = np.array(series, dtype=float).T
    edge = max(len(x) // 20, 1)
    rise = float(np.median(y[-edge:]) - np.median(y[:edge]))
    if len(x) < thresholds.FEWEST_POINTS or x[-1] <= x[0]:
        return Trend("short", rate=slope(series), start=x[0], rise=rise)

    tooth = _tooth(x, y)
    windows = [_Window(x, y, share, smallest_rise) for share in _TAILS]
    floor = max(windows[0].floor, _SURELY_SEEN * windows[0].scatter / windows[0].span)
    for window in windows if not _has_stopped(x, y) else ():
        if len(window.x) < 6 or not window.rises_throughout():
            continue
        if window.rise < 1.5 * tooth and (window is not windows[0] or not window.is_straight()):
            continue  # The last tooth of a saw looks like a leak that began late.
        if (to_come := window.remaining_if_slowing()) is not None:
            return Trend("slowing", window.rate, window.error, window.x[0], 0.0, rise, to_come, floor)
        onset = _onset(x, y, tooth)
        if onset > window.x[0]:
            window = _Window(x, y, (x[-1] - onset) / (x[-1] - x[0]), smallest_rise)
        return Trend("growing", window.rate, window.error, window.x[0], onset, rise, 0.0, floor)
    lasting = rise > max(smallest_rise, 1.5 * tooth)
    return Trend("levelled" if lasting else "flat", windows[0].rate, windows[0].error, x[0], 0.0, rise, 0.0, floor)


def lower_envelope(series: Readings) -> Readings:
    """Without the temporaries that samples catch when they fall anywhere in a step. A ramp stays as it is."""
    if len(series) < 2 * thresholds.FEWEST_POINTS:
        return series
    x, y = np.array(series, dtype=float).T
    lows = sliding_window_view(y, 5).min(axis=1)
    opened = sliding_window_view(np.pad(lows, 4, mode="edge"), 5).max(axis=1)
    return _down_to_dips(x, y, opened)


def _down_to_dips(x: Array, y: Array, opened: Array) -> Readings:
    """Where a step spends most of its time beside a temporary, only the odd sample shows the level without it."""
    depths = np.pad(np.minimum(y[:-2], y[2:]) - y[1:-1], 1)
    dips = np.flatnonzero(depths > max(thresholds.SMALLEST_RISE, 0.05 * np.ptp(y)))
    end = len(x) - 4
    if len(dips) >= _FEWEST_DIPS and dips[-1] - dips[0] > len(x) / 3:
        level, depth = (np.interp(x, x[dips], values[dips]) for values in (y, depths))
        caught = (opened - level > 0.5 * depth) & (x >= x[dips[0]])
        if len(x) - dips[-1] <= 3 * np.diff(dips).max():  # The dips have not ceased, and the next is merely unseen.
            end = min(end, dips[-1] + 1) if caught[dips[-1] : end].any() else end
        opened = np.where(caught & (x <= x[dips[-1]]), level, opened)
    return list(zip(x[:end], opened[:end], strict=True))


def slope(series: Readings) -> float:
    """Theil-Sen, over the pairs that lie far apart: near pairs on a staircase would all say zero."""
    if len(series) < 2:
        return 0.0
    x, y = np.array(series, dtype=float).T
    if len(x) > 200:
        x, y = _block_medians(x, y, 100)
    run, climb = x[None, :] - x[:, None], y[None, :] - y[:, None]
    far = run > (x.max() - x.min()) / 3
    return float(np.median(climb[far] / run[far])) if far.any() else 0.0


def _block_medians(x: Array, y: Array, count: int) -> tuple[Array, Array]:
    edges = np.searchsorted(x, np.linspace(x[0], x[-1], count + 1)[1:-1])
    blocks = [(a, b) for a, b in zip(np.split(x, edges), np.split(y, edges), strict=True) if len(a)]
    return np.array([np.median(a) for a, _ in blocks]), np.array([np.median(b) for _, b in blocks])


def _tooth(x: Array, y: Array) -> float:
    """The largest fall after warm-up: what the program has been seen to give back."""
    y = y[x >= x[0] + 0.05 * (x[-1] - x[0])]
    if len(y) >= 2 * thresholds.FEWEST_POINTS:
        y = np.median([y[:-2], y[1:-1], y[2:]], axis=0)
    return float(np.max(np.maximum.accumulate(y) - y))


def _has_stopped(x: Array, y: Array) -> bool:
    """Whether it has now stood still for much longer than it ever paused before, as a full buffer does."""
    jitter = float(np.median(np.abs(np.diff(y, 2))))
    highest = np.maximum.accumulate(np.median([y[:-2], y[1:-1], y[2:]], axis=0))
    x = x[1:-1]
    tolerance = max(3 * jitter, 0.01 * (highest[-1] - np.interp(x[0] + 0.2 * (x[-1] - x[0]), x, highest)))
    overtaken_at = np.searchsorted(highest, highest + tolerance, side="right")
    moving = overtaken_at < len(x)
    if not moving.any():
        return False
    standing = x[-1] - x[~moving][0]
    longest_pause = np.max((x[overtaken_at[moving]] - x[moving])[x[moving] >= x[~moving][0] / 2], initial=0)
    return bool(standing > max(0.1 * (x[-1] - x[0]), 2.5 * longest_pause) and np.sum(~moving) >= 4)


def _onset(x: Array, y: Array, tooth: float) -> float:
    """The knee of the best flat-then-straight line, if that fits far better than one straight line."""
    keep = x >= x[0] + 0.05 * (x[-1] - x[0])
    x, y = _block_medians(x[keep], y[keep], 60)

    def misfit(knee: float) -> float:
        design = np.stack([np.ones_like(x), np.maximum(x - knee, 0)], axis=1)
        return float(np.sum((design @ np.linalg.lstsq(design, y, rcond=None)[0] - y) ** 2))

    knee = min(x[: max(len(x) - 4, 1)], key=misfit)
    late = knee > x[0] + 0.12 * (x[-1] - x[0])
    return float(knee) if late and misfit(knee) < 0.3 * misfit(x[0]) and y[-1] - y[0] > tooth else 0.0


class _Window:
    """The last part of a series, as block medians."""

    def __init__(self, x: Array, y: Array, share: float, smallest_rise: float) -> None:
        inside = x >= min(x[-1] - share * (x[-1] - x[0]), x[-2])
        self.x, self.y = x[inside], y[inside]
        self.span = max(float(self.x[-1] - self.x[0]), 1.0)
        self.block_x, self.block_y = _block_medians(self.x, self.y, _BLOCKS)
        self.rate = slope(list(zip(self.x, self.y, strict=True)))
        self.rise = self.rate * self.span
        residuals = self.block_y - self.rate * self.block_x
        self.scatter = float(np.std(residuals))
        self.error = 2 * self.scatter / self.span
        bookkeeping = (
            min(thresholds.NEGLIGIBLE_RATE * self.span, thresholds.BOOKKEEPING_TOTAL)
            * smallest_rise
            / thresholds.SMALLEST_RISE
        )
        self.floor = max(smallest_rise, bookkeeping, _SEEN * self.scatter) / self.span

    def is_straight(self) -> bool:
        return self.rise > 8 * self.scatter

    def rises_throughout(self) -> bool:
        if self.rate <= self.floor or len(self.block_y) < 4:
            return False
        total = self.block_y[-1] - self.block_y[0]
        two_largest = np.sort(np.diff(self.block_y))[-2:].sum()
        jumps_explain_it = len(self.block_y) >= 6 and total - two_largest < 0.2 * total
        first, _, last = self._rates(3)
        return not jumps_explain_it and last > 0.08 * self.rate and first > -self.rate

    def remaining_if_slowing(self) -> float | None:
        """Growth that halves again and again has a ceiling. Growth that dropped to a lower, even rate has none."""
        first, middle, last = self._rates(3)
        if not (last < 0.5 * first and last < 0.8 * middle and middle < 0.95 * first):
            return None
        along = (self.block_x - self.block_x[0]) / self.span
        off_a_curve = np.std(self.block_y - np.polyval(np.polyfit(along, self.block_y, 2), along))
        if off_a_curve > 0.7 * self.scatter:  # A bend fits hardly better than a line, so it is noise.
            return None
        *_, earlier, later = self._rates(6)
        if later > 0.92 * earlier > 0 and last * self.span > 20 * self.scatter / 3:
            return None
        ratio = min(last / middle, 0.8)
        return last * self.span / 3 * ratio / (1 - ratio)

    def _rates(self, parts: int) -> list[float]:
        edges = np.linspace(self.block_x[0], self.block_x[-1], parts + 1)
        levels = np.interp(edges, self.block_x, self.block_y)
        return [float(rate) for rate in np.diff(levels) / np.diff(edges)]
