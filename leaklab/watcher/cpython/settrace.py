"""Borrows the settrace hook for a short while, for the lines of the user's code alone.

`sys.settrace` copies a frame's variables out before each event and back after it, which undoes
what another thread wrote meanwhile. The hook in C does not. It is given `PySequence_SetSlice`,
whose arguments happen to fit, so that an event arrives as `hook[frame's address:event] = argument`.
A ctypes callback would swallow a Ctrl-C.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from types import FrameType
from typing import Any, Callable

from leaklab.watcher.cpython.user_code import USER_FILES

OnEvent = Callable[[FrameType, str], None]  # Told the frame, and "line" or "return".

# Two of the events, as C numbers them.
_LINE = 2
_RETURN = 3
_C_INT_MASK = 0xFFFFFFFF  # The event is an int, and arrives in an argument that is wider.


@functools.lru_cache(maxsize=None)
def _installer() -> Callable[[object], None]:
    """Return a function that makes an object this thread's hook."""
    api: Any = ctypes.pythonapi
    install = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.py_object)(("PyEval_SetTrace", api))
    return functools.partial(install, ctypes.cast(api.PySequence_SetSlice, ctypes.c_void_p))


class LineHook:
    """Reports each line and each return of the user's code on one thread.

    Make, start and stop it on that thread. `cancel` may be called from any.
    """

    def __init__(self, on_event: OnEvent) -> None:
        self._on_event: OnEvent | None = on_event
        self.thread = threading.get_ident()
        self.active = False

    def start(self) -> bool:
        """Take the hook. Return False if a debugger, a coverage tool or another window has it."""
        if sys.gettrace() is not None:
            return False
        self.active = True
        _report_lines_of_libraries(False)
        _installer()(self)
        return True

    def cancel(self) -> None:
        """Report nothing more. The hook's own thread gives it back at its next event."""
        self._on_event = None
        if threading.get_ident() == self.thread:
            self.stop()

    def stop(self) -> None:
        """Give the hook back."""
        self._on_event = None
        if sys.gettrace() is self:
            sys.settrace(None)
        if self.active:
            self.active = False
            _report_lines_of_libraries(True)

    def __call__(self, *_: Any) -> None:
        """Stop, since a program that saved the hook has put it back through `sys.settrace`.

        doctest does that.
        """
        self.stop()

    def __setitem__(self, where: slice, _argument: Any = None) -> None:
        """Take in one event."""
        on_event = self._on_event
        if on_event is None:
            self.stop()
            return
        frame = sys._getframe(1)
        event = where.stop & _C_INT_MASK
        if not USER_FILES[frame.f_code.co_filename]:
            frame.f_trace_lines = event == _RETURN  # A generator's frame outlives the hook.
        elif event == _LINE:
            on_event(frame, "line")
        elif event == _RETURN:
            on_event(frame, "return")

    __delitem__ = __setitem__  # For an event with no argument.


def _report_lines_of_libraries(wanted: bool) -> None:
    """Switch the line events of the library frames on this thread's stack on or off."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not USER_FILES[frame.f_code.co_filename]:
            frame.f_trace_lines = wanted
        frame = frame.f_back
