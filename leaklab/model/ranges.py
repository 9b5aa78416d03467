"""Reads numbers, and the arguments of `range(...)`, from the syntax tree of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

RANGE_FUNCTIONS = ("range", "trange")  # The second is tqdm's.


class Bounds(NamedTuple):
    """The arguments of a `range`, with its defaults. One that the source does not tell is None."""

    start: int | None
    stop: int | None
    stride: int | None


def literal(node: ast.AST) -> object:
    """Return the value of a number or of another constant, and None for any other node."""
    if isinstance(node, ast.Constant):
        return node.value
    return vars(node).get("n")  # Python 3.7 has a node of its own for a number.


def whole_number(node: ast.AST) -> int | None:
    """Return the value of a literal such as `100`, and None for any other node."""
    value = literal(node)
    if type(value) is int:
        return value
    return None


def bounds_of(call: ast.Call, number: Callable[[ast.expr], int | None] = whole_number) -> Bounds:
    """Read a call's arguments as those of `range`. `number` tells the value of each."""
    values = [number(argument) for argument in call.args]
    if not values:
        return Bounds(0, None, 1)
    if len(values) == 1:
        return Bounds(0, values[0], 1)
    if len(values) == 2:
        return Bounds(values[0], values[1], 1)
    return Bounds(values[0], values[1], values[2])
