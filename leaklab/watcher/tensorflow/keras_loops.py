"""How far the loops of Keras's `fit`, `evaluate` and `predict` have come, in Keras 3 and Keras 2."""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

from leaklab.recording.records import Loop
from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.cpython.frames import Frame


class BatchCounter:
    """Counts the batches behind each call of a hook. Under `steps_per_execution` that is more than one."""

    def __init__(self) -> None:
        self._callbacks = 0  # The id of the list that was called last.
        self._done = 0  # The batches of its epoch so far.

    def batches_in(self, arguments: tuple[Any, ...]) -> int:
        """Given the list of callbacks and the index of the last batch that was run, return how many were run."""
        if len(arguments) < 2 or type(arguments[1]) is not int:
            return 1
        done = arguments[1] + 1
        in_an_epoch = _setting(arguments[0], "steps")
        if in_an_epoch:  # Keras 3 counts an epoch's last call as a full one.
            done = min(done, in_an_epoch)
        before = self._done
        if done <= before or id(arguments[0]) != self._callbacks:
            before = 0
        self._callbacks = id(arguments[0])
        self._done = done
        return max(done - before, 1)


def loops_of(frame: Frame) -> list[Loop]:
    """Return the loops of a frame, outermost first, if it is that of one of these three methods."""
    code = frame.f_code
    if code.co_name not in ("fit", "evaluate", "predict") or "keras" not in code.co_filename:
        return []
    variables = frame_locals.locals_of(frame, ("callbacks", "epoch"))
    callbacks = variables.get("callbacks")
    batches = Loop(_setting(callbacks, "steps"))
    if code.co_name != "fit":
        return [batches]
    epochs = Loop(_setting(callbacks, "epochs"), may_end_early=_can_stop_training(callbacks))
    if type(variables.get("epoch")) is int:
        epochs.done = variables["epoch"]
    return [epochs, batches]


def _setting(callbacks: Any, name: str) -> int | None:
    settings = getattr(callbacks, "params", None)
    if type(settings) is dict and type(settings.get(name)) is int:
        return int(settings[name])
    return None


def _can_stop_training(callbacks: Any) -> bool:
    """Whether a method of any callback names the flag that ends a fit, as one of `EarlyStopping` does."""
    for callback in inspect.getattr_static(callbacks, "callbacks", ()):
        for base in type(callback).__mro__:
            methods = [member for member in vars(base).values() if type(member) is FunctionType]
            if any("stop_training" in method.__code__.co_names for method in methods):
                return True
    return False
