"""Has the main thread make a call between two of its bytecodes.

Unlike a signal, this interrupts no wait.
"""

from __future__ import annotations

import ctypes
import functools
import os
from collections import deque
from collections.abc import Callable
from typing import Any

from leaklab.watcher.cpython import versions

_MOST_AT_ONCE = 8  # A call may add itself again, to be made a few bytecodes later.
_MAY_REQUEST_WHILE_SERVING = not versions.NESTED_PENDING_CALLS_HANG

_waiting: deque[Callable[[], object]] = deque()

# Whether Python has a request of ours, or is serving one.
_is_requested = False


def on_main_thread(call: Callable[[], object]) -> None:
    """Have the main thread make a call soon. What the call raises is raised in the program.

    A call that is already waiting is not added again.
    """
    global _is_requested
    if call not in _waiting:
        _waiting.append(call)
    if not _is_requested:
        _is_requested = True
        if _requester()() != 0:  # Python's queue is full.
            _is_requested = False


def withdraw(call: Callable[[], object]) -> bool:
    """Take a call back. Return False if the main thread has already taken it."""
    try:
        _waiting.remove(call)
    except ValueError:
        return False
    return True


class _Runner:
    """Makes the waiting calls when Python asks whether it is true.

    Python is asked to call `PyObject_IsTrue` on it, since a ctypes callback would swallow a Ctrl-C
    that lands in it.
    """

    def __bool__(self) -> bool:
        global _is_requested
        try:
            for _ in range(_MOST_AT_ONCE):
                if _waiting:
                    _next_call()()
        finally:
            _is_requested = _MAY_REQUEST_WHILE_SERVING and bool(_waiting) and _requester()() == 0
        return False


def _next_call() -> Callable[[], object]:
    try:
        return _waiting.popleft()
    except IndexError:  # It was withdrawn.
        return lambda: None


@functools.lru_cache(maxsize=None)
def _requester() -> Callable[[], int]:
    """Return a function that asks Python to serve the waiting calls, and returns 0 if it will."""
    api: Any = ctypes.pythonapi
    runner = _Runner()
    keep_for_ever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", api))
    keep_for_ever(runner)  # A call may come while Python shuts down.
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    add_pending_call = signature(("Py_AddPendingCall", api))
    is_true = ctypes.cast(api.PyObject_IsTrue, ctypes.c_void_p)
    return functools.partial(add_pending_call, is_true, id(runner))


def _forget_in_the_child() -> None:
    global _is_requested
    _waiting.clear()
    _is_requested = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_the_child)
