"""A step's exception as short text, so that nothing has to keep its frames."""

from __future__ import annotations

import os
import traceback

import leaklab
from leaklab.model.result import place
from leaklab.watcher.cpython import user_code

_OWN_FOLDER = os.path.dirname(leaklab.__file__) + os.sep
_MOST_FRAMES = 8


def text(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(_OWN_FOLDER)]
    if len(frames) > _MOST_FRAMES:  # The outer frames are the user's, and the innermost one raised.
        frames = [*frames[: _MOST_FRAMES - 1], frames[-1]]
    lines = [
        f"{place(user_code.display_name(frame.filename), frame.lineno)}   {frame.line or ''}\n" for frame in frames
    ]
    return "".join([*lines, *traceback.format_exception_only(error)]).rstrip()
