"""The shapes of the arrays and tensors in a nest of values."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from leaklab.watcher.tensorflow import objects

Shapes = dict[str, list[int]]

_MOST = 8


def shapes_of(named: Mapping[str, Any]) -> Shapes:
    """Scalars are left out."""
    found = (entry for name, value in named.items() for entry in _shapes(name, value, 3))
    return dict(itertools.islice(found, _MOST))


def _shapes(name: str, value: Any, depth: int) -> Iterator[tuple[str, list[int]]]:
    cls = type(value)
    if cls is objects.tensor_type() or cls is getattr(sys.modules.get("numpy"), "ndarray", None):
        if len(value.shape):
            yield name, [int(length) for length in value.shape]
    elif not depth:
        return
    elif cls is dict and len(value) <= _MOST:
        for key, part in list(value.items()):
            if type(key) is str:
                yield from _shapes(f'{name}["{key[:30]}"]', part, depth - 1)
    elif (cls is list or issubclass(cls, tuple)) and len(value) <= _MOST:
        for index, part in enumerate(value):
            yield from _shapes(f"{name}[{index}]", part, depth - 1)
    elif parts := objects.replicas(value):
        yield from _shapes(name, parts[0], depth - 1)
