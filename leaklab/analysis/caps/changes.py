"""The statements that put items into a container, and those that take items out."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from leaklab.analysis.caps.program import Program, last_name

_ADDS_ONE = {"append", "appendleft", "add", "insert", "setdefault", "put", "put_nowait", "heappush", "insort"}
_ADDS_MANY = {"extend", "extendleft", "update"}
_REMOVES_ONE = {"pop", "popleft", "popitem", "remove", "discard", "get_nowait", "heappop"}
_TAKES_THE_CONTAINER = {"heappush", "heappop", "insort"}


@dataclass(frozen=True)
class Change:
    use: ast.expr  # The container, as the statement names it.
    is_single: bool  # Of one item.
    key: ast.expr | None = None  # Under which an item is stored.
    leaves: ast.expr | None = None  # The most items that stay, as `n` in `x = x[-n:]`.


@dataclass
class Changes:
    additions: list[Change] = field(default_factory=list)
    stores: list[Change] = field(default_factory=list)  # As `x[key] = item`, which lengthens a dict and no list.
    removals: list[Change] = field(default_factory=list)


def changes_of(container: ast.expr, program: Program) -> Changes:
    found = Changes()
    for use in program.uses(container):
        add_change(use, program, found)
    return found


def add_change(use: ast.expr, program: Program, found: Changes) -> None:
    """Add what one mention of a container does to it, if anything."""
    outer = program.parent(use)
    if isinstance(outer, ast.Attribute):
        call = program.parent(outer)
        if isinstance(call, ast.Call) and call.func is outer:
            _add_call(use, call, found)
    elif isinstance(outer, ast.Call):
        if last_name(outer.func) in _TAKES_THE_CONTAINER and outer.args[:1] == [use]:
            _add_call(use, outer, found)
    elif isinstance(outer, ast.AugAssign) and outer.target is use:
        is_single = isinstance(outer.value, ast.List) and len(outer.value.elts) == 1
        found.additions.append(Change(use, is_single))
    elif isinstance(outer, ast.Subscript) and outer.value is use:
        _add_subscript(use, outer, program, found)
    elif isinstance(getattr(use, "ctx", None), ast.Store):
        for setting in program.settings(use):
            if setting.value is not None and setting.statement is program.statement(use):
                _add_assignment(use, setting.value, program, found)


def _add_call(use: ast.expr, call: ast.Call, found: Changes) -> None:
    name = last_name(call.func)
    if name in _ADDS_ONE | _ADDS_MANY:
        found.additions.append(Change(use, name in _ADDS_ONE))
    elif name in _REMOVES_ONE or (name == "get" and not call.args):  # A queue's, and no dict's.
        found.removals.append(Change(use, is_single=True))
    elif name == "clear":
        found.removals.append(Change(use, is_single=False))


def _add_subscript(use: ast.expr, item: ast.Subscript, program: Program, found: Changes) -> None:
    part = item.slice
    if isinstance(item.ctx, ast.Load):
        return
    if not isinstance(part, ast.Slice):
        if isinstance(item.ctx, ast.Del):
            found.removals.append(Change(use, is_single=True))
        else:
            found.stores.append(Change(use, is_single=True, key=part))
        return
    value = getattr(program.parent(item), "value", None)
    if isinstance(item.ctx, ast.Del) or (isinstance(value, ast.List) and not value.elts):
        found.removals.append(Change(use, _is_a_literal(part.upper), leaves=_from_the_end(part.upper) or part.lower))
    elif value is not None and not (part.lower or part.upper):
        _add_assignment(use, value, program, found)


def _add_assignment(use: ast.expr, value: ast.expr, program: Program, found: Changes) -> None:
    """Add `x = x[-n:]`, `x = x + more` or `x = []`."""
    if not any(program.same(part, use) for part in ast.walk(value)):
        found.removals.append(Change(use, is_single=False))
        return
    whole = value
    if isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Slice):
        part = value.slice
        leaves = _from_the_end(part.lower)
        if part.lower is None and _from_the_end(part.upper) is None:
            leaves = part.upper
        is_single = _is_a_literal(part.lower) or (part.upper is not None and leaves is None)
        found.removals.append(Change(use, is_single, leaves=leaves))
        whole = value.value
    if isinstance(whole, ast.Call) and last_name(whole.func) == "sample":
        found.removals.append(Change(use, is_single=False))
    elif _joins(whole):
        found.additions.append(Change(use, is_single=False))


def _joins(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):
        return last_name(value.func).endswith(("concatenate", "concat", "append", "stack", "cat"))
    return isinstance(value, ast.BinOp | ast.List | ast.Tuple | ast.Dict)


def _from_the_end(index: ast.expr | None) -> ast.expr | None:
    """Return `n` for the index `-n` or `len(x) - n`."""
    if isinstance(index, ast.UnaryOp) and isinstance(index.op, ast.USub):
        return index.operand
    is_a_difference = isinstance(index, ast.BinOp) and isinstance(index.op, ast.Sub)
    if is_a_difference and isinstance(index, ast.BinOp) and ast.unparse(index.left).startswith("len("):
        return index.right
    return None


def _is_a_literal(index: ast.expr | None) -> bool:
    """Whether a slice drops one item, or a few, however many there are."""
    return isinstance(index, ast.Constant) and index.value == 1
