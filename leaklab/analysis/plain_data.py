"""Turns a rule's figures into what any JSON reader accepts."""

from __future__ import annotations

import math
from numbers import Real

import numpy as np

from leaklab.model.result import Json


def plain(data: Json) -> Json:
    """Return a copy of built-in values alone. Every number is a count, so it is whole, or None if it is not finite."""
    return {name: _plain(value) for name, value in data.items()}


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Real):
        if not math.isfinite(value):
            return None
        return round(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return plain(value)
    raise TypeError(f"a {type(value).__name__} is no plain data")
