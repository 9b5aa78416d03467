"""The locks that a frame has taken or is taking, read from its source and its variables."""

from __future__ import annotations

import _thread
import ast
import re
import threading
from typing import Any, NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import frame_locals, syntax
from leaklab.watcher.cpython.frames import Frame

_LOCK_TYPES = (_thread.LockType, _thread.RLock)
_OWNER = re.compile(r"owner=(\d+)")


class LockUse(NamedTuple):
    """A line that takes a lock which is locked now."""

    name: str  # As the line writes it.
    lock: Any
    site: Site


def locks_used_by(frame: Frame) -> list[LockUse]:
    """Return a frame's locks in the order of taking. Those on its current line may still be waited for."""
    expressions = _entered_by_with(frame) + _acquired(frame)
    found = []
    for expression, line in sorted(expressions, key=lambda pair: pair[1]):
        name = syntax.dotted(expression)
        if name is None:
            continue
        lock = frame_locals.look_up(frame, name)
        if issubclass(type(lock), threading.Condition):
            lock = vars(lock)["_lock"]
        if type(lock) in _LOCK_TYPES and not repr(lock).startswith("<unlocked"):
            found.append(LockUse(name, lock, Site(frame.f_code.co_filename, line)))
    return found


def owner_of(lock: Any) -> int | None:
    """Return the ident of the thread that holds a lock. Only an RLock knows it."""
    owner = _OWNER.search(repr(lock))
    if owner is None:
        return None
    return int(owner[1])


def _entered_by_with(frame: Frame) -> list[tuple[ast.expr, int]]:
    """Return what the `with` statements around the current line have entered, each with its line."""
    entered = []
    for statement in syntax.enclosing(frame):
        if isinstance(statement, ast.With):
            entered += [(item.context_expr, statement.lineno) for item in statement.items]
    return entered


def _acquired(frame: Frame) -> list[tuple[ast.expr, int]]:
    """Return what `acquire()` was called on up to the current line, with no `release()` since."""
    calls = [node for node in syntax.in_scope(frame) if isinstance(node, ast.Call) and node.lineno <= frame.f_lineno]
    acquired: dict[str | None, tuple[ast.expr, int]] = {}
    for call in sorted(calls, key=lambda call: call.lineno):
        method = call.func
        if not (isinstance(method, ast.Attribute) and method.attr in ("acquire", "release")):
            continue
        name = syntax.dotted(method.value)
        acquired.pop(name, None)
        if method.attr == "acquire":
            acquired[name] = (method.value, call.lineno)
    return list(acquired.values())
