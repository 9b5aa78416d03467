"""The statements of the user's files that enclose a line."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import threading
import time
import warnings
from typing import Any

from leaklab.watcher.cpython import frames, user_code
from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.cpython.interrupts import raise_if_the_programs

_MOST_WAITS = 500
_SILENCE = ("ignore", None, Warning, None, 0)


@functools.lru_cache(maxsize=4)
def _tree(file: str) -> ast.AST:
    """No other thread runs meanwhile, so none sees the filter that keeps the file's warnings from showing twice."""
    source = "".join(linecache.getlines(file))
    for _ in range(_MOST_WAITS):
        if not _is_being_parsed():
            break
        time.sleep(0.002)
    filters: Any = warnings.filters
    try:
        (tree,) = at_once(
            effect_of(filters.insert, 0, _SILENCE),
            result_of(compile, source, file, "exec", ast.PyCF_ONLY_AST, True),
            effect_of(filters.remove, _SILENCE),
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise_if_the_programs(error)
        filters.remove(_SILENCE)
        return ast.Module([], [])
    return tree


def _is_being_parsed() -> bool:
    """Python 3.11 keeps one depth counter for all threads, and a parse that is cut into by another raises."""
    tops = [top for thread, top in frames.stacks().items() if thread != threading.get_ident()]
    return any(frame.f_code is ast.parse.__code__ for top in tops for frame in itertools.islice(frames.outward(top), 4))


def enclosing(frame: Frame) -> list[ast.stmt]:
    """Outermost first, within the frame's own function."""
    file, line = user_code.site_of(frame)
    found: list[ast.stmt] = []
    waiting = [_tree(file)]
    while waiting:
        for child in ast.iter_child_nodes(waiting.pop()):
            if isinstance(child, (ast.ExceptHandler, ast.match_case)):
                waiting.append(child)
            elif isinstance(child, ast.stmt) and child.lineno <= line <= (child.end_lineno or 0):
                is_scope = isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
                found = [] if is_scope else [*found, child]
                waiting.append(child)
    return found


def dotted(node: ast.AST) -> str | None:
    """`self.lock` for a chain of attributes, else None."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def in_scope(frame: Frame) -> list[ast.AST]:
    """All nodes of the frame's own function, without those of the functions that it defines."""
    file, line = user_code.site_of(frame)
    found: list[ast.AST] = []
    waiting = [_tree(file)]
    while waiting:
        for child in ast.iter_child_nodes(waiting.pop()):
            if not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                found.append(child)
                waiting.append(child)
            elif child.body[0].lineno <= line <= (child.end_lineno or 0):
                found, waiting = [], [child]
                break
    return found
