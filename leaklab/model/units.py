"""Sizes, durations and counts, as people write and read them."""

from __future__ import annotations

import re

from leaklab.model.errors import LeaklabError

KB, MB, GB = 10**3, 10**6, 10**9

_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_size(text: str) -> int:
    """`84GB` is 84 * 10**9 bytes and `84GiB` is 84 * 2**30."""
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


def size(count: float) -> str:
    """`1.2 MB`, `484 MB`: decimal units, with one decimal below ten."""
    for unit, scale in (("TB", 10**12), ("GB", GB), ("MB", MB), ("KB", KB)):
        value = count / scale
        if abs(value) >= 0.9995:
            return f"{value:.1f} {unit}" if abs(value) < 9.95 else f"{value:,.0f} {unit}"
    return f"{round(count)} B"


def duration(seconds: float) -> str:
    """`40 s`, `52 min`, `5.1 hours`."""
    for unit, scale, start in (("days", 86400, 3 * 86400), ("hours", 3600, 5400), ("min", 60, 100)):
        if seconds >= start:
            value = seconds / scale
            return f"{value:.1f} {unit}" if value < 9.95 else f"{value:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"


def counted(count: float, noun: str, plural: str = "") -> str:
    """`1 step`, `1,200 steps`."""
    return f"1 {noun}" if round(count) == 1 else f"{count:,.0f} {plural or noun + 's'}"
