"""The bytes of a program's variables on one device, as weights and as the state of optimizers."""

from __future__ import annotations

import re
from typing import Any, Iterable, NamedTuple

from leaklab.watcher.tensorflow import devices, objects

# Every Keras and TensorFlow 1 puts the optimizer or the slot into the name, as in `dense/kernel/Adam_1`.
_OF_AN_OPTIMIZER = re.compile(
    r"(?<![a-z])(?:n?adam(?:w|ax)?|sgd|rmsprop|ada(?:grad|delta|factor)|ftrl|lamb|lion|muon"
    r"|momentum|velocity|accumulator|optimizer|slot)(?![a-z])"
)


class VariableTotals(NamedTuple):
    weights: int
    optimizer: int
    shapes: frozenset[tuple[int, ...]]  # Of those that are trained.


def of_graph(graph: Any) -> list[Any]:
    """Return the variables that a function's graph uses, or those of a TensorFlow 1 graph."""
    if hasattr(type(graph), "variables"):
        return list(graph.variables)
    return list(graph.get_collection("variables"))


def on(device: str, variables: Iterable[Any]) -> VariableTotals:
    """Add up those on a device. One that names none has not been placed yet, and counts for any."""
    weights = 0
    optimizer = 0
    shapes = set()
    for variable in {id(part): part for whole in variables for part in _parts(whole)}.values():
        size = objects.variable_bytes(variable)
        if not size or devices.short_name(variable.device or device) != device:
            continue
        if not variable.trainable and _OF_AN_OPTIMIZER.search(variable.name.lower()):
            optimizer += size
        else:
            weights += size
            shapes.add(tuple(variable.shape.as_list()))
    return VariableTotals(weights, optimizer, frozenset(shapes))


def _parts(variable: Any) -> Iterable[Any]:
    """Return the copies of a distributed variable, or else the variable itself."""
    return vars(variable).get("_values") or [variable]
