"""Turns a step's exception into short text, so that nothing has to keep its frames."""

from __future__ import annotations

import traceback

from leaklab.model.result import place
from leaklab.watcher.cpython import user_code

_MOST_FRAMES = 8  # More would push the Lab's charts off the screen.


def text(error: BaseException) -> str:
    """Return a line for each frame that is not leaklab's, and then the error."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(user_code.PACKAGE_FOLDER)
    ]
    if len(frames) > _MOST_FRAMES:  # The outer frames are the user's, and the innermost one raised.
        frames = [*frames[: _MOST_FRAMES - 1], frames[-1]]
    lines = [_line_of(frame) for frame in frames]
    lines += traceback.format_exception_only(error)
    return "".join(lines).rstrip()


def _line_of(frame: traceback.FrameSummary) -> str:
    where = place(user_code.display_name(frame.filename), frame.lineno)
    return f"{where}   {frame.line or ''}\n"
