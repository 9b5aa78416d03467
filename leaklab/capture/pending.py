"""Has the main thread make a call between two of its bytecodes. Unlike a signal, this interrupts no wait."""

from __future__ import annotations

import ctypes
import functools
import os
from collections import deque
from collections.abc import Callable
from typing import Any

_waiting: deque[Callable[[], object]] = deque()


class _Runner:
    """Python is asked to call `PyObject_IsTrue` on it. A ctypes callback would swallow a Ctrl-C that lands in it."""

    def __bool__(self) -> bool:
        try:
            call = _waiting.popleft()
        except IndexError:  # It was withdrawn.
            return False
        try:
            call()
        finally:
            if _waiting:
                _ask()
        return False


@functools.cache
def _request() -> Callable[[], int]:
    api: Any = ctypes.pythonapi
    runner = _Runner()
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", api))(runner)  # A call may come while Python shuts down.
    add = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(("Py_AddPendingCall", api))
    return functools.partial(add, ctypes.cast(api.PyObject_IsTrue, ctypes.c_void_p), id(runner))


def _ask() -> None:
    _request()()


def on_main_thread(call: Callable[[], object]) -> None:
    """What the call raises is raised in the program. A call that is already waiting is not added again."""
    if call not in _waiting:
        _waiting.append(call)
        _ask()


def withdraw(call: Callable[[], object]) -> bool:
    """False if the main thread has already taken it."""
    try:
        _waiting.remove(call)
    except ValueError:
        return False
    return True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_waiting.clear)
