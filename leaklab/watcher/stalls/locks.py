"""The locks that a frame has taken or is taking, read from its source and its variables."""

from __future__ import annotations

import _thread
import ast
import re
import threading
from typing import Any, NamedTuple

from leaklab.watcher.cpython import frame_locals, syntax
from leaklab.watcher.cpython.frames import Frame

_LOCKS = (_thread.LockType, _thread.RLock)
_OWNER = re.compile(r"owner=(\d+)")


class Claim(NamedTuple):
    name: str
    lock: Any
    line: int


def claims(frame: Frame) -> list[Claim]:
    """In the order of taking. Those on the frame's current line may still be waited for."""
    blocks = [node for node in syntax.enclosing(frame) if isinstance(node, ast.With)]
    taken = [(item.context_expr, node.lineno) for node in blocks for item in node.items] + _acquired(frame)
    found = []
    for expression, line in sorted(taken, key=lambda pair: pair[1]):
        name = syntax.dotted(expression)
        lock = frame_locals.look_up(frame, name) if name else None
        if issubclass(type(lock), threading.Condition):
            lock = vars(lock)["_lock"]
        if name and type(lock) in _LOCKS and not repr(lock).startswith("<unlocked"):
            found.append(Claim(name, lock, line))
    return found


def owner_of(lock: Any) -> int | None:
    """Only an RLock knows."""
    owner = _OWNER.search(repr(lock))
    return int(owner[1]) if owner else None


def _acquired(frame: Frame) -> list[tuple[ast.expr, int]]:
    """`lock.acquire()` calls up to the current line that no `release()` has followed."""
    calls = [node for node in syntax.in_scope(frame) if isinstance(node, ast.Call) and node.lineno <= frame.f_lineno]
    taken: dict[str | None, tuple[ast.expr, int]] = {}
    for call in sorted(calls, key=lambda call: call.lineno):
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("acquire", "release"):
            taken.pop(name := syntax.dotted(call.func.value), None)
            if call.func.attr == "acquire":
                taken[name] = (call.func.value, call.lineno)
    return list(taken.values())
