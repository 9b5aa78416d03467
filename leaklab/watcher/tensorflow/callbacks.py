"""What Keras's callbacks and its stack tell about the `fit`, `evaluate` or `predict` that is running."""

from __future__ import annotations

import math
import sys
from collections.abc import Container
from types import FrameType
from typing import Any

from leaklab.recording.records import Phase

_PHASE_BY_METHOD: dict[str, Phase] = {
    "evaluate": "eval",
    "test_on_batch": "eval",
    "predict": "predict",
    "predict_on_batch": "predict",
}


def base_class(keras: Any) -> Any:
    """Return a base class for a callback that does not read the metrics."""

    class Callback(keras.callbacks.Callback):
        def __init__(self) -> None:
            super().__init__()
            self._supports_tf_logs = True  # Keras 2 would otherwise fetch every batch's metrics.

    return Callback


def caller_of(hook: FrameType) -> tuple[FrameType, Any]:
    """Given the frame of a callback's hook, return that of `fit` or a custom loop, and what it called.

    That is the list of callbacks that passed the call on, or else the callback itself.
    """
    caller = hook
    outermost_hook = hook
    while caller.f_back is not None and caller.f_code.co_name == hook.f_code.co_name:
        outermost_hook = caller
        caller = caller.f_back
    return caller, outermost_hook.f_locals.get("self", hook.f_locals["self"])


def planned_steps(callback_list: Any) -> int | None:
    """Return the number of batches in all epochs, if Keras knows it."""
    settings = getattr(callback_list, "params", None) or {}
    epochs = settings.get("epochs")
    steps = settings.get("steps")
    samples = settings.get("samples")  # Up to TensorFlow 2.1, arrays are told of in this way.
    batch_size = settings.get("batch_size")
    if steps is None and type(samples) is int and type(batch_size) is int and batch_size > 0:
        steps = math.ceil(samples / batch_size)
    if type(epochs) is int and type(steps) is int:
        return epochs * steps
    return None


def phase_on_stack() -> Phase | None:
    """Return `eval` or `predict` if this thread is inside such a method of Keras's."""
    return _PHASE_BY_METHOD.get(method_on_stack(_PHASE_BY_METHOD) or "")


def method_on_stack(methods: Container[str] = ("train_on_batch", *_PHASE_BY_METHOD)) -> str | None:
    """Return the innermost of these methods of Keras's that this thread is in."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if code.co_name in methods and "keras" in code.co_filename:
            return code.co_name
        frame = frame.f_back
    return None
