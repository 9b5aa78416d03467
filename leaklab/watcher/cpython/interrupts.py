"""A signal handler can run in the middle of a probe, as an alarm's does, and what it raises belongs to the program."""

from __future__ import annotations

import inspect

from leaklab.watcher.cpython import user_code


def raise_if_the_programs(error: BaseException) -> None:
    """Call it wherever leaklab catches an error on a thread of the program's."""
    trace = error.__traceback__
    while trace is not None:
        frame = trace.tb_frame
        if not user_code.is_ours(frame.f_code.co_filename) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            # Only a handler is handed the frame that it was called from.
            values = [x for value in frame.f_locals.values() for x in (value if type(value) is tuple else (value,))]
            if frame.f_back is not None and any(value is frame.f_back for value in values):
                raise error
        trace = trace.tb_next
