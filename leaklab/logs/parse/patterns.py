"""The pieces that the formats of all messages share: sizes, shapes and element types."""

from __future__ import annotations

import math
import re

NUMBER = r"\d{1,20}"
SIZE = r"\d{1,20}(?:\.\d{0,9})?\s?(?:[KkMGTPE]i?B?|B|bytes)?"

_MOST_AXES = 16
_LARGEST_TENSOR = 2**80  # Bytes. The product of a mangled shape must still fit in a float.

_SIZE = re.compile(r"(?P<number>[\d.]+)\s?(?P<unit>[KMGTPE]?)", re.IGNORECASE)
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50, "E": 2**60}
_TYPE_WITH_BITS = re.compile(r"(?:q?u?int|b?float|complex|b?f|[suc])(8|16|32|64|128)(?:_e\w+)?")
_ELEMENT_BYTES = {"float": 4, "double": 8, "half": 2, "bool": 1, "pred": 1, "object": 8}


def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern in which a space stands for a few or none.

    A wrapped line can gain or lose one.
    """
    return re.compile(source.replace(" ", r"\s{0,40}"))


def parse_bytes(text: str) -> int:
    """The bytes in a size such as 1.5GiB.

    TensorFlow, numpy, the kernel and Slurm all count in powers of 1024, however they spell the unit.
    """
    match = _SIZE.match(text)
    assert match, "only what SIZE matched is parsed"
    scale = _UNITS[match["unit"].upper()]
    if match["number"].isdigit():
        return int(match["number"]) * scale
    return int(float(match["number"]) * scale)


def parse_shape(text: str) -> list[int]:
    axes = re.findall(NUMBER, text.replace(" ", ""))
    return [int(axis) for axis in axes[:_MOST_AXES]]


def tensor_bytes(shape: list[int], dtype: str) -> int | None:
    """The size of a tensor, if the type is known by TensorFlow's, numpy's or XLA's name."""
    element = _element_bytes(dtype)
    if element is None:
        return None
    return min(element * math.prod(shape), _LARGEST_TENSOR)


def _element_bytes(dtype: str) -> int | None:
    if bits := _TYPE_WITH_BITS.fullmatch(dtype):
        return int(bits[1]) // 8
    return _ELEMENT_BYTES.get(dtype)
