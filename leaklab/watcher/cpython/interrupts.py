"""Tells the errors of the program's signal handlers from leaklab's own.

A handler can run in the middle of a probe, as an alarm's does, and what it raises belongs to the
program.
"""

from __future__ import annotations

import inspect
from types import FrameType

from leaklab.watcher.cpython import user_code


def raise_if_the_programs(error: BaseException) -> None:
    """Raise the error again if it came from a signal handler.

    Call it wherever leaklab catches an error on a thread of the program's.
    """
    entry = error.__traceback__
    while entry is not None:
        if _is_a_signal_handler(entry.tb_frame):
            raise error
        entry = entry.tb_next


def _is_a_signal_handler(frame: FrameType) -> bool:
    """Whether a function was handed the frame that it was called from, as only a handler is."""
    code = frame.f_code
    if user_code.is_ours(code.co_filename) or not code.co_flags & inspect.CO_OPTIMIZED:
        return False
    caller = frame.f_back
    if caller is None:
        return False
    for value in frame.f_locals.values():
        if value is caller:
            return True
        if type(value) is tuple and any(item is caller for item in value):  # As in `*arguments`.
            return True
    return False
