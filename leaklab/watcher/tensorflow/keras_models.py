"""Finds Keras models and sizes their weights, in Keras 2 and 3 alike."""

from __future__ import annotations

import sys
from typing import Any

from leaklab.watcher.tensorflow import objects


def model_classes() -> set[type]:
    """Return `Model` and all its subclasses, for each Keras that is imported."""
    bases = [vars(sys.modules[name]).get("Model") for name in ("keras", "tf_keras") if name in sys.modules]
    waiting = [base for base in bases if isinstance(base, type)]
    found = set()
    while waiting:
        cls = waiting.pop()
        found.add(cls)
        waiting += type.__subclasses__(cls)
    return found


def variables_of(model: Any) -> list[Any]:
    """Return the variables of a model and of its optimizer."""
    of_optimizer: Any = getattr(getattr(model, "optimizer", None), "variables", [])
    if callable(of_optimizer):  # As in the older optimizers of Keras 2.
        of_optimizer = of_optimizer()
    return [*model.variables, *of_optimizer]


def weight_bytes(variable: Any) -> int:
    """Return the bytes of a model's variable. Keras 3 wraps TensorFlow's in one of its own."""
    return objects.variable_bytes(vars(variable).get("_value", variable))


def architecture(model: Any) -> tuple[tuple[int, ...], ...]:
    """Return the shapes of a model's weights, which are the same for a model that was built again."""
    return tuple(tuple(weight.shape) for weight in model.weights)
