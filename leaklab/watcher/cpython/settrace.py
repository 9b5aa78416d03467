"""Borrows the tracing hook for a short while, for the lines of the user's code alone.

`sys.settrace` copies a frame's variables out before each event and back after it, which undoes what another thread
wrote meanwhile. The hook in C does not. It is given `PySequence_SetSlice`, whose arguments happen to fit, so that an
event arrives as `tracer[frame's address:event] = argument`. A ctypes callback would swallow a Ctrl-C.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from leaklab.watcher.cpython.user_code import USER_FILES

OnEvent = Callable[[FrameType, str], None]

_LINE, _RETURN = 2, 3  # Among the events, as C numbers them.


@functools.cache
def _installer() -> Callable[[object], None]:
    api: Any = ctypes.pythonapi
    set_trace = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.py_object)(("PyEval_SetTrace", api))
    return functools.partial(set_trace, ctypes.cast(api.PySequence_SetSlice, ctypes.c_void_p))


class Tracer:
    """Start and stop it on the thread to be traced. `cancel` may be called from any."""

    def __init__(self, on_event: OnEvent) -> None:
        self._on_event: OnEvent | None = on_event
        self.thread = threading.get_ident()
        self.active = False

    def start(self) -> bool:
        """False if a debugger, a coverage tool or another window has the hook."""
        if sys.gettrace() is not None:
            return False
        self.active = True
        _report_lines_of_libraries(False)
        _installer()(self)
        return True

    def cancel(self) -> None:
        """The traced thread stops the tracer at its next event."""
        self._on_event = None
        if threading.get_ident() == self.thread:
            self.stop()

    def stop(self) -> None:
        self._on_event = None
        if sys.gettrace() is self:
            sys.settrace(None)
        if self.active:
            self.active = False
            _report_lines_of_libraries(True)

    def __call__(self, *_: Any) -> None:
        """A program that saved the hook, as doctest does, has put it back through `sys.settrace`."""
        self.stop()

    def __setitem__(self, where: slice, _argument: Any = None) -> None:
        on_event = self._on_event
        if on_event is None:
            self.stop()
            return
        frame, event = sys._getframe(1), where.stop & 0xFFFFFFFF  # The event is a C int.
        if not USER_FILES[frame.f_code.co_filename]:
            frame.f_trace_lines = event == _RETURN  # A generator's frame outlives the tracer.
        elif event == _LINE:
            on_event(frame, "line")
        elif event == _RETURN:
            on_event(frame, "return")

    __delitem__ = __setitem__  # For an event with no argument.


def _report_lines_of_libraries(wanted: bool) -> None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not USER_FILES[frame.f_code.co_filename]:
            frame.f_trace_lines = wanted
        frame = frame.f_back
