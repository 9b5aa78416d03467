"""What a Keras callback must know about the Keras that calls it."""

from __future__ import annotations

from types import FrameType
from typing import Any


def base_class(keras: Any) -> Any:
    class Callback(keras.callbacks.Callback):
        def __init__(self) -> None:
            super().__init__()
            self._supports_tf_logs = True  # Keras 2 would otherwise fetch every batch's metrics.

    return Callback


def caller_of(hook: FrameType) -> tuple[FrameType, Any]:
    """From the frame of a callback's hook: that of `fit` or a custom loop, and the list that passed its call on."""
    frame = outermost = hook
    while frame.f_back is not None and frame.f_code.co_name == hook.f_code.co_name:
        outermost, frame = frame, frame.f_back
    return frame, outermost.f_locals.get("self", hook.f_locals["self"])
