"""The pieces that the formats of all messages share: sizes, shapes and element types."""

from __future__ import annotations

import math
import re

NUMBER = r"\d{1,20}"
SIZE = r"\d{1,20}(?:\.\d{0,9})?\s?(?:[KkMGTPE]i?B?|B|bytes)?"

_SIZE = re.compile(r"([\d.]+)\s?([KMGTPE]?)", re.IGNORECASE)
_ELEMENT_BYTES = {"float": 4, "double": 8, "half": 2, "bool": 1, "pred": 1, "object": 8}


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """A space stands for a few or none, since a wrapped line can gain or lose one."""
    return re.compile(source.replace(" ", r"\s{0,40}"), flags)


def parse_bytes(text: str) -> int:
    """TensorFlow, numpy, the kernel and Slurm all count in powers of 1024, whichever way they spell the unit."""
    match = _SIZE.match(text)
    assert match, "only what SIZE matched is parsed"
    scale = 1024 ** ("KMGTPE".index(match[2].upper()) + 1 if match[2] else 0)
    return int(match[1]) * scale if match[1].isdigit() else int(float(match[1]) * scale)


def parse_shape(text: str) -> list[int]:
    return [int(axis) for axis in re.findall(NUMBER, text.replace(" ", ""))[:16]]


def tensor_bytes(shape: list[int], dtype: str) -> int | None:
    bits = re.fullmatch(r"(?:q?u?int|b?float|complex|b?f|[suc])(8|16|32|64|128)(?:_e\w+)?", dtype)
    element = int(bits[1]) // 8 if bits else _ELEMENT_BYTES.get(dtype)
    return min(element * math.prod(shape), 2**80) if element else None
