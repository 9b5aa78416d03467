"""Has the main thread make a call between two of its bytecodes. Unlike a signal, this interrupts no wait."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

_waiting: deque[Callable[[], object]] = deque()

# In 3.11, a traced thread spins for ever on a request that comes while it serves another. So Python has at most one.
_MAY_ASK_WHILE_SERVING = sys.version_info[:2] != (3, 11)
_MOST_AT_ONCE = 8  # A call may add itself again, to be made a few bytecodes later.

_is_requested = False


class _Runner:
    """Python is asked to call `PyObject_IsTrue` on it. A ctypes callback would swallow a Ctrl-C that lands in it."""

    def __bool__(self) -> bool:
        global _is_requested
        try:
            for _ in range(_MOST_AT_ONCE):
                if _waiting:
                    _next_call()()
        finally:
            _is_requested = _MAY_ASK_WHILE_SERVING and bool(_waiting) and _request()() == 0
        return False


def _next_call() -> Callable[[], object]:
    try:
        return _waiting.popleft()
    except IndexError:  # It was withdrawn.
        return lambda: None


@functools.cache
def _request() -> Callable[[], int]:
    api: Any = ctypes.pythonapi
    runner = _Runner()
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", api))(runner)  # A call may come while Python shuts down.
    add = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(("Py_AddPendingCall", api))
    return functools.partial(add, ctypes.cast(api.PyObject_IsTrue, ctypes.c_void_p), id(runner))


def on_main_thread(call: Callable[[], object]) -> None:
    """What the call raises is raised in the program. A call that is already waiting is not added again."""
    global _is_requested
    if call not in _waiting:
        _waiting.append(call)
    if not _is_requested:
        _is_requested = True
        if _request()() != 0:  # Python's queue is full.
            _is_requested = False


def withdraw(call: Callable[[], object]) -> bool:
    """False if the main thread has already taken it."""
    try:
        _waiting.remove(call)
    except ValueError:
        return False
    return True


def _forget_in_the_child() -> None:
    global _is_requested
    _waiting.clear()
    _is_requested = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_the_child)
