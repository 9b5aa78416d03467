"""Sizes, durations and counts, as people write and read them."""

from __future__ import annotations

import contextlib
import re

from leaklab.model.errors import LeaklabError

KB = 10**3
MB = 10**6
GB = 10**9

_MOST_STEPS = 10**15  # A float holds every whole number up to this.
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Read a size. `84GB` is 84 * 10**9 bytes and `84GiB` is 84 * 2**30."""
    match = _SIZE.fullmatch(text)
    if match and len(match[1]) < 20:
        number, prefix, binary_mark = match.groups()
        base = 1000
        if binary_mark:
            base = 1024
        power = 0
        if prefix:
            power = "kmgt".index(prefix.lower()) + 1
        count = int(float(number) * base**power)
        if count:
            return count
    raise LeaklabError(f"{text!r} is not a size; write it like 84GB or 512MiB")


def parse_steps(given: object) -> int:
    """Read the length of a job: a whole number, which may be written as `1e6` or `1_000_000`."""
    with contextlib.suppress(TypeError, ValueError):
        number = float(str(given))
        if number.is_integer() and 1 <= number <= _MOST_STEPS:
            return int(number)
    raise LeaklabError(f"{given!r} is not a total of steps; give a whole number above zero, such as 50000 or 1e6")


def size(count: float) -> str:
    """Write bytes in decimal units, as `1.2 MB` or `484 MB`."""
    for unit, scale in (("TB", 10**12), ("GB", GB), ("MB", MB), ("KB", KB)):
        value = count / scale
        if abs(value) >= 0.9995:  # The next smaller unit would round to 1,000.
            return f"{_figure(value)} {unit}"
    return f"{round(count)} B"


def duration(seconds: float) -> str:
    """Write a time as `40 s`, `52 min` or `5.1 hours`."""
    for unit, scale, start in (("days", 86400, 3 * 86400), ("hours", 3600, 5400), ("min", 60, 100)):
        if seconds >= start:
            return f"{_figure(seconds / scale)} {unit}"
    return f"{_figure(seconds)} s"


def _figure(value: float) -> str:
    """Write a number with one decimal below ten, and with none from there on."""
    if abs(value) < 9.95:
        return f"{value:.1f}"
    return f"{value:,.0f}"


def counted(count: float, noun: str, plural: str = "") -> str:
    """Write `1 step` or `1,200 steps`."""
    if round(count) == 1:
        return f"1 {noun}"
    return f"{count:,.0f} {plural or noun + 's'}"
