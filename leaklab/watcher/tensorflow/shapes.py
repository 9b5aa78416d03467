"""The shapes of the arrays and tensors in a nest of values."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from leaklab.recording.records import Shapes as Shapes
from leaklab.watcher.tensorflow import objects

# These keep the look short, and its record small.
_MOST_SHAPES = 8
_MOST_PARTS = 8  # A longer list, tuple or dict is data, and no structure of inputs.
_DEEPEST = 3
_LONGEST_KEY = 30  # Characters.


def shapes_of(named: Mapping[str, Any]) -> Shapes:
    """Return the shapes of the first arrays and tensors among the values, by names such as `batch[0]`.

    Scalars are left out.
    """
    return dict(itertools.islice(_shapes_in_each(named), _MOST_SHAPES))


def _shapes_in_each(named: Mapping[str, Any]) -> Iterator[tuple[str, list[int]]]:
    for name, value in named.items():
        yield from _shapes_in(name, value, _DEEPEST)


def _shapes_in(name: str, value: Any, levels_left: int) -> Iterator[tuple[str, list[int]]]:
    cls = type(value)
    if cls is objects.tensor_type() or cls is getattr(sys.modules.get("numpy"), "ndarray", None):
        if len(value.shape):
            yield name, [int(length) for length in value.shape]
    elif not levels_left:
        return
    elif cls is dict and len(value) <= _MOST_PARTS:
        for key, part in list(value.items()):
            if type(key) is str:
                yield from _shapes_in(f'{name}["{key[:_LONGEST_KEY]}"]', part, levels_left - 1)
    elif (cls is list or issubclass(cls, tuple)) and len(value) <= _MOST_PARTS:
        for index, part in enumerate(value):
            yield from _shapes_in(f"{name}[{index}]", part, levels_left - 1)
    else:
        replicas = objects.replicas(value)
        if replicas:
            yield from _shapes_in(name, replicas[0], levels_left - 1)
