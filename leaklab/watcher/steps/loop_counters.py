"""Finds, in the source of a loop, a variable that tells how many turns it has made."""

from __future__ import annotations

import ast
from typing import NamedTuple

from leaklab.model import ranges
from leaklab.watcher.cpython import syntax

_PROGRESS_BARS = ("tqdm", "track")


class LoopCounter(NamedTuple):
    """A variable that moves by the same stride in each turn of a loop."""

    name: str  # Such as `step` or `self.step`.
    start: int  # Its value in the first turn.
    stride: int = 1

    def turn_at(self, value: int) -> int:
        """Return the number of the turn in which it has this value, from 1."""
        return (value - self.start) // self.stride + 1


def counter_of(loop: ast.For | ast.While) -> LoopCounter | None:
    """Return the loop's own variable if that counts, or else one that its body adds 1 to."""
    counter = None
    if isinstance(loop, ast.For):
        counter = _counting_target(loop)
    if counter is None:
        counter = _incremented_in(loop.body)
    if counter is not None and counter.name == "_" and _uses_name(loop.body, "_"):
        return None  # An inner loop has the same variable.
    return counter


def _counting_target(loop: ast.For) -> LoopCounter | None:
    source = loop.iter
    while isinstance(source, ast.Call) and source.args and _function_name(source) in _PROGRESS_BARS:
        source = source.args[0]
    if not isinstance(source, ast.Call):
        return None
    function = _function_name(source)
    start, _, stride = ranges.bounds_of(source)
    if function in ranges.RANGE_FUNCTIONS:
        return _counter(loop.target, start, stride)
    if function == "count":
        if source.args:
            start = ranges.whole_number(source.args[0])
        return _counter(loop.target, start, stride)
    if function == "enumerate" and isinstance(loop.target, ast.Tuple):
        return _counter(loop.target.elts[0], _start_of_enumerate(source))
    return None


def _start_of_enumerate(call: ast.Call) -> int:
    """Return the first number. One that the source does not tell is taken for 0."""
    given = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    if not given:
        return 0
    return ranges.whole_number(given[0]) or 0


def _incremented_in(body: list[ast.stmt]) -> LoopCounter | None:
    """Return the counter of the last statement of the form `x += 1`."""
    for statement in reversed(body):
        if not (isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Add)):
            continue
        if ranges.whole_number(statement.value) == 1:
            return _counter(statement.target, start=1)
    return None


def _counter(target: ast.expr, start: int | None, stride: int | None = 1) -> LoopCounter | None:
    """Return a counter, if all three parts of it are known."""
    name = syntax.dotted(target)
    if name is None or start is None or not stride:
        return None
    return LoopCounter(name, start, stride)


def _uses_name(body: list[ast.stmt], name: str) -> bool:
    for statement in body:
        if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(statement)):
            return True
    return False


def _function_name(call: ast.Call) -> str:
    """Return `count` for a call of `itertools.count`."""
    return (syntax.dotted(call.func) or "").rpartition(".")[2]
