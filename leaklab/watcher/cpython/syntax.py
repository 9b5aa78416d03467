"""Finds the statements of the user's files that a frame is in."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import threading
import time
import warnings
from typing import Any

from leaklab.watcher.cpython import frames, user_code, versions
from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of
from leaklab.watcher.cpython.frame_copy import Frame
from leaklab.watcher.cpython.interrupts import raise_if_the_programs

_TREES_KEPT = 4  # A tree is large, and is the job's memory.
_MOST_WAITS = 500  # For another thread's parse: a second in all.
_WAIT_SECONDS = 0.002
_FRAMES_ABOVE_A_PARSE = 4  # A finalizer or a callback of the collector's can run inside it.

_IGNORE_ALL_WARNINGS = ("ignore", None, Warning, None, 0)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def enclosing(frame: Frame) -> list[ast.stmt]:
    """Return the statements around a frame's line, outermost first, within its own function."""
    file, line = user_code.site_of(frame)
    found: list[ast.stmt] = []
    waiting = [_tree(file)]
    while waiting:
        for child in ast.iter_child_nodes(waiting.pop()):
            if isinstance(child, versions.CLAUSES):
                waiting.append(child)
            elif isinstance(child, ast.stmt) and child.lineno <= line <= versions.last_line_of(child):
                waiting.append(child)
                if isinstance(child, _SCOPES):
                    found.clear()
                else:
                    found.append(child)
    return found


def in_scope(frame: Frame) -> list[ast.AST]:
    """Return all nodes of a frame's own function, without those of the functions that it defines."""
    file, line = user_code.site_of(frame)
    found: list[ast.AST] = []
    waiting = [_tree(file)]
    while waiting:
        for child in ast.iter_child_nodes(waiting.pop()):
            if not isinstance(child, _SCOPES):
                found.append(child)
                waiting.append(child)
            elif child.body[0].lineno <= line <= versions.last_line_of(child):
                found = []
                waiting = [child]
                break
    return found


def dotted(node: ast.AST) -> str | None:
    """Return a name or a chain of attributes as it is written, such as `self.lock`, or else None."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        if owner is not None:
            return f"{owner}.{node.attr}"
    return None


@functools.lru_cache(maxsize=_TREES_KEPT)
def _tree(file: str) -> ast.AST:
    """Parse a file. One that cannot be parsed has an empty tree.

    A filter keeps the file's warnings from showing twice. No other thread runs meanwhile, so none
    sees it.
    """
    source = "".join(linecache.getlines(file))
    _wait_for_other_parses()
    filters: Any = warnings.filters
    try:
        trees: list[ast.AST] = at_once(
            effect_of(filters.insert, 0, _IGNORE_ALL_WARNINGS),
            result_of(compile, source, file, "exec", ast.PyCF_ONLY_AST, True),
            effect_of(filters.remove, _IGNORE_ALL_WARNINGS),
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise_if_the_programs(error)
        filters.remove(_IGNORE_ALL_WARNINGS)
        return ast.Module(body=[], type_ignores=[])
    return trees[0]


def _wait_for_other_parses() -> None:
    """Wait until no other thread is inside `ast.parse`.

    Python 3.11 keeps one depth counter for all threads, and a parse that another cuts into raises.
    """
    for _ in range(_MOST_WAITS):
        if not _another_thread_parses():
            return
        time.sleep(_WAIT_SECONDS)


def _another_thread_parses() -> bool:
    for thread, top in frames.stacks().items():
        innermost = itertools.islice(frames.outward(top), _FRAMES_ABOVE_A_PARSE)
        if thread != threading.get_ident() and any(frame.f_code is ast.parse.__code__ for frame in innermost):
            return True
    return False
