"""Finds the shapes of what a step is given."""

from __future__ import annotations

from typing import Any

from leaklab.recording.records import Shapes
from leaklab.watcher.cpython import frame_locals, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.steps.clocks import Call, LiveClock
from leaklab.watcher.tensorflow import functions, graphs
from leaklab.watcher.tensorflow.shapes import shapes_of

_MOST_FRAMES = 3  # An eager step's batch has a name in the step or close above it.
_MOST_GLOBALS = 200  # Of the names that one frame's code uses.


def input_shapes(clock: LiveClock | None, call: Call | None, top: Frame | None) -> Shapes:
    """Return the shapes of a hooked call's arguments.

    For an eager step, they are those of the arrays that the user's frames have names for.
    """
    if clock is not None:
        if clock.kind in ("keras", "checkpoint"):
            return {}
        if call and clock.kind == "session":
            arguments, keywords = call
            return shapes_of(graphs.feeds(arguments[1:], keywords))
        if call and clock.kind == "function":
            return shapes_of(_arguments_by_name(call))
    return _shapes_on_the_stack(top)


def _arguments_by_name(call: Call) -> dict[str, Any]:
    (function, *arguments), keywords = call
    names = list(functions.parameter_names(function))
    names += [f"argument {index}" for index in range(len(names), len(arguments))]
    return {**dict(zip(names, arguments)), **keywords}


def _shapes_on_the_stack(top: Frame | None) -> Shapes:
    """Return the shapes that the user's innermost frames name. An inner name hides an outer one."""
    shapes: Shapes = {}
    for frame in list(user_code.user_frames(top))[:_MOST_FRAMES]:
        values = frame_locals.locals_of(frame) or _globals_used_by(frame)
        shapes = {**shapes_of(values), **shapes}
    return shapes


def _globals_used_by(frame: Frame) -> dict[str, Any]:
    return {name: frame.f_globals.get(name) for name in frame.f_code.co_names[:_MOST_GLOBALS]}
