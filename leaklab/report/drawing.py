"""Draws charts with matplotlib. It leaves pyplot and the user's styles alone, and sets none of the user's text."""

from __future__ import annotations

import base64
import contextlib
import io
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leaklab.report.charts import Chart, Series

# In a picture this grey is read on light and dark alike. In SVG it gives way to the colour of the page's text.
_INK = "#7d8590"
_WIDTH, _HEIGHT = 5.6, 2.6
_STYLE: dict[Any, Any] = {
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    "text.color": _INK,
    "axes.facecolor": "none",
    "figure.facecolor": "none",
    "font.size": 10.5,
    "svg.fonttype": "none",
    "axes.titley": 1.02,  # Without it, matplotlib measures every label to place the title.
}


def svg(chart: Chart) -> Markup:
    """One chart for a page, which sets the title and the legend itself."""
    text = io.StringIO()
    with _figure(_WIDTH, _HEIGHT) as figure:
        _draw(figure.add_axes((0.135, 0.12, 0.825, 0.84)), chart)
        FigureCanvasSVG(figure).print_svg(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    picture = text.getvalue()
    picture = picture[picture.index("<svg") :].replace(_INK, "currentColor")
    # matplotlib's style element would apply to the whole page, and its ids would repeat in it.
    picture = re.sub(r'<style.*?</style>| (?:width|height)="[\d.]+pt"|(?<=<g) id="\w+[.\w]*"', "", picture)
    return Markup(re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d{2,}", r"\1", picture)))


def png_address(charts: Sequence[Chart]) -> str:
    """All charts as one image with titles and legends, for where markup and styles are stripped."""
    data = io.BytesIO()
    labels = max(sum(bool(series.label) for series in chart.series) for chart in charts)
    below = 0.4 + 0.2 * math.ceil(labels / 2)  # Inches for the axis and the legend.
    height = _HEIGHT - 0.1 + below
    with _figure(_WIDTH * len(charts), height) as figure:
        for index, chart in enumerate(charts):
            axes = figure.add_axes(((index + 0.135) / len(charts), below / height, 0.825 / len(charts), 2.15 / height))
            _draw(axes, chart)
            axes.set_title(chart.title, loc="left", fontsize=11, fontweight="bold")
            axes.legend(
                loc="upper left", bbox_to_anchor=(-0.02, -0.11), ncol=2, frameon=False, fontsize=9, columnspacing=1
            )
        FigureCanvasAgg(figure).print_png(data, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


@contextlib.contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), dpi=110)


def _draw(axes: Axes, chart: Chart) -> None:
    piles: dict[int, Any] = {1: 0, -1: 0}
    for series in chart.series:
        if series.style == "stack":
            _pile(axes, series, piles)
        elif series.style in ("line", "dashed"):
            dashes, dot = "-" if series.style == "line" else "--", "o" if len(series.x) == 1 else ""
            axes.plot(series.x, series.y, dashes, marker=dot, color=series.colour, lw=1.7, label=series.label)
        elif series.style == "band":
            axes.fill_between(series.x, series.low, series.y, color=series.colour, alpha=0.3, label=series.label)
    _scale(axes, chart)
    overlaid: dict[str, Any] = {"transform": axes.get_xaxis_transform()}
    for series in chart.series:
        if series.style == "marks":
            top = [0.98] * len(series.x)
            axes.plot(series.x, top, "|", color=series.colour, ms=9, mew=1.5, label=series.label, **overlaid)
        elif series.style == "spans":
            spans = [(start, end - start) for start, end in zip(series.x, series.y, strict=True)]
            axes.broken_barh(spans, (0, 1), color=series.colour, alpha=0.2, zorder=0, label=series.label, **overlaid)
    for x in chart.picked:
        axes.axvline(x, color=_INK, lw=1.1, ls=(0, (3, 2)), clip_on=False)


def _pile(axes: Axes, series: Series, piles: dict[int, Any]) -> None:
    """Growth is piled above the axis, and what was given back below it."""
    label = series.label
    for sign in piles:
        part = sign * np.maximum(sign * np.asarray(series.y, dtype=float), 0)
        if part.any():
            bottom, piles[sign] = piles[sign], piles[sign] + part
            axes.fill_between(series.x, bottom, piles[sign], color=series.colour, alpha=0.85, lw=0, label=label)
            label = ""


def _scale(axes: Axes, chart: Chart) -> None:
    left, right = axes.dataLim.intervalx
    right = max(right, left + (1 if chart.axis == "step" else 0.01))
    low, high = axes.dataLim.intervaly
    height = max(high - low, chart.least_height)
    low, high = (0 if 0 <= low < 0.6 * height else low) - 0.04 * height, low + 1.1 * height

    axes.set(xlim=(left, right), ylim=(low, high))
    axes.set_axis_off()  # Its ticks take twice as long as the rest of a chart.

    ticks = _ticks(low, high, 5)
    unit, scale = ("GB", 1e9) if high >= 2e9 else ("MB", 1e6)
    axes.hlines(ticks, left, right, color=_INK, alpha=0.25, lw=0.7, zorder=0.5)
    for tick in ticks:
        label = f"{tick / scale:,g} {unit}" if tick else "0"
        axes.text(-0.015, tick, label, transform=axes.get_yaxis_transform(), ha="right", va="center")
    for tick, label in _labels_along(chart.axis, left, right):
        axes.text(tick, -0.025, label, transform=axes.get_xaxis_transform(), ha="center", va="top")


def _labels_along(axis: str, left: float, right: float) -> list[tuple[float, str]]:
    if axis == "step":
        ticks = _ticks(left, right, 5 if right < 1e5 else 3, integer=True)
        return [(tick, f"{'' if index else 'step '}{tick:,.0f}") for index, tick in enumerate(ticks)]
    unit, scale = ("h", 3600) if right > 3 * 3600 else ("min", 60) if right > 300 else ("s", 1)
    return [(tick * scale, f"{tick:g} {unit}") for tick in _ticks(left / scale, right / scale, 6)]


def _ticks(low: float, high: float, most: int, integer: bool = False) -> list[float]:
    ticks = MaxNLocator(most + 1, steps=[1, 2, 5, 10], integer=integer).tick_values(low, high)
    return [float(tick) for tick in ticks if low <= tick <= high]
