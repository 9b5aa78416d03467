"""What a test or an index says about the length of one container."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace

from leaklab.analysis.caps.changes import Changes, changes_of
from leaklab.analysis.caps.program import Condition, Function, Program, Setting, is_self, last_name

_DEEPEST = 4  # Names that stand for one another.
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE}
_NEGATED: dict[type, type] = {
    **{ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
}


@dataclass(frozen=True)
class Bound:
    """An expression that the length stays under."""

    limit: ast.expr
    is_exact: bool = False  # It is tested with `==`, so several items at once can jump over it.
    is_optional: bool = False  # The code also allows for there being none, as in `if n and len(x) > n`.
    counts_items: bool = True  # And not their bytes, or the like.


class Bounds:
    """Reads tests on the length of a container. `added_at` is where it is added to, or a call that leads there."""

    def __init__(self, container: ast.expr, added_at: ast.expr, changes: Changes, program: Program) -> None:
        self._container = container
        self._added_at = added_at
        self._changes = changes
        self._program = program

    def implied_by(self, condition: Condition, depth: int = 0) -> Bound | None:
        """Return the bound that the length is under whenever a condition holds."""
        test, outcome = condition
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return self.implied_by(Condition(test.operand, not outcome), depth)
        if isinstance(test, ast.Compare):
            return self._of_comparison(test, outcome)
        if isinstance(test, ast.BoolOp):
            bounds = {part: self.implied_by(Condition(part, outcome), depth) for part in test.values}
            bound = next(filter(None, bounds.values()), None)
            others = [part for part, found in bounds.items() if found is None]
            all_hold = isinstance(test.op, ast.And) == outcome
            if bound is None or all_hold or not others:
                return bound
            if all(self.asks_for(bound, part) for part in others):
                return replace(bound, is_optional=True)
            return None
        meaning = self._program.stands_for(test)
        if meaning is None or depth > _DEEPEST:
            return None
        return self.implied_by(Condition(meaning, outcome), depth + 1)

    def asks_for(self, bound: Bound, test: ast.expr) -> bool:
        """Whether a test only asks if there is a limit, as `n is not None` and `n > 0` do."""
        if isinstance(test, ast.UnaryOp):
            test = test.operand
        if isinstance(test, ast.Compare) and isinstance(test.comparators[0], ast.Constant | ast.UnaryOp):
            test = test.left
        return self._program.same(test, bound.limit)

    def of_ring(self, index: ast.expr, depth: int = 0) -> Bound | None:
        """Return the length at which an index starts again from the beginning."""
        program = self._program
        if isinstance(index, ast.BinOp) and isinstance(index.op, ast.Mod):
            formats_text = isinstance(index.left, ast.Constant) and isinstance(index.left.value, str | bytes)
            if formats_text or self._length_in(index.right, depth) is not None:
                return None
            return Bound(index.right)
        if depth > _DEEPEST:
            return None
        if isinstance(index, ast.Call) and last_name(index.func) in ("int", "str") and index.args:
            return self.of_ring(index.args[0], depth + 1)
        if not isinstance(index, ast.Name | ast.Attribute) or self._is_a_parameter(index):
            return None
        settings = program.settings(index)
        moves = [setting for setting in settings if not isinstance(setting.value, ast.Constant) or _is_a_step(setting)]
        wraps = [self._wrap(index, move, settings, depth) for move in moves]
        if not all(wraps):
            return None
        return next(iter(wraps), None)

    def _wrap(self, index: ast.expr, move: Setting, settings: list[Setting], depth: int) -> Bound | None:
        """Return the length that an index is under, once the statement that moves it and those after it have run."""
        program = self._program
        statement = move.statement
        if move.value is None:
            return None
        if isinstance(statement, ast.AugAssign) and isinstance(statement.op, ast.Mod):
            return Bound(move.value)
        if not self._raises(index, move):
            return self.of_ring(move.value, depth + 1)
        for other in settings:
            if other is move or not self._runs_with(other.statement, statement, but_for=1):
                continue
            if isinstance(other.value, ast.Constant) and not _is_a_step(other):
                test, outcome = next(iter(program.conditions(other.statement)), Condition(other.value, True))
                ends = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.GtE | ast.Gt)
                if ends and outcome and isinstance(test, ast.Compare) and program.same(test.left, index):
                    return Bound(test.comparators[0])
            elif not self._raises(index, other) and self._runs_with(other.statement, statement):
                return self._wrap(index, other, [], depth)
        return None

    def _of_comparison(self, test: ast.Compare, outcome: bool) -> Bound | None:
        relation: type | None = type(test.ops[0])
        length, limit = test.left, test.comparators[0]
        if self._length_in(length) is None:
            length, limit = limit, length
            relation = _MIRRORED.get(type(test.ops[0]), relation)
        if not outcome and relation is not None:
            relation = _NEGATED.get(relation)
        counts_items = self._length_in(length)
        if counts_items is None or len(test.ops) > 1:
            return None
        if relation in (ast.Lt, ast.LtE, ast.Eq) and (ring := self.of_ring(limit)):
            return ring
        if relation not in (ast.Lt, ast.LtE, ast.NotEq):
            return None
        if isinstance(limit, ast.Constant) and limit.value == 0:  # As in `excess = len(x) - n; if excess > 0`.
            difference = self._program.stands_for(length) or length
            if not (isinstance(difference, ast.BinOp) and isinstance(difference.op, ast.Sub)):
                return None
            limit = difference.right
        return Bound(limit, is_exact=relation is ast.NotEq, counts_items=counts_items)

    def _length_in(self, node: ast.expr, depth: int = 0) -> bool | None:
        """Return True for the container's length, False for another measure of it, and None for anything else."""
        program = self._program
        if depth > _DEEPEST:
            return None
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            left = self._length_in(node.left, depth + 1)
            if left is None and isinstance(node.op, ast.Add):
                return self._length_in(node.right, depth + 1)
            return left
        measured = _measured_by(node)
        if measured is not None and (program.same(measured, self._container) or self._keeps_step(measured)):
            return True
        meaning = program.stands_for(node)
        if measured is not None and self._is_the_owner(measured):
            meaning = program.returned_by("__len__", near=self._container)
        if meaning:
            return self._length_in(meaning, depth + 1)
        if isinstance(node, ast.Name | ast.Attribute):
            return self._as_a_counter(node, depth)
        return None

    def _is_the_owner(self, thing: ast.expr) -> bool:
        """Whether it is the object whose method adds to the container."""
        call = self._added_at
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            return self._program.same(thing, call.func.value)
        return is_self(thing)

    def _keeps_step(self, other: ast.expr) -> bool:
        """Whether another container gains and loses items when this one does, as a list of rewards beside frames."""
        changes = changes_of(other, self._program)
        gains = any(self._runs_with(added.use, self._added_at) for added in changes.additions if added.is_single)
        return gains and self._outlasts(other) and all(self._is_in_step(gone.use) for gone in changes.removals)

    def _as_a_counter(self, counter: ast.Name | ast.Attribute, depth: int) -> bool | None:
        """As `_length_in`, for a number that rises with each addition, and falls only when items go."""
        program = self._program
        if not self._outlasts(counter):
            return None
        counts_items = None
        for setting in program.settings(counter):
            statement = setting.statement
            if isinstance(statement, ast.For):
                if program.loop(self._added_at) is not statement or program.loop(statement):
                    return None
                if not ast.unparse(statement.iter).startswith(("range(", "itertools.count(", "count(")):
                    return None
                counts_items = True
            elif setting.value is not None and _is_the_length(setting.value, self._container, program):
                counts_items = True
            elif self._raises(counter, setting):
                if self._runs_with(statement, self._added_at):
                    counts_items = _is_by_one(setting)
            elif not self._is_in_step(statement):
                return None
        return counts_items

    def _raises(self, variable: ast.expr, setting: Setting) -> bool:
        """Whether it is `n += more`, `n = n + more` or `n = min(n + more, most)`."""
        if isinstance(setting.statement, ast.AugAssign):
            return isinstance(setting.statement.op, ast.Add)
        value = _without_min(setting.value)
        is_a_sum = isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add)
        return is_a_sum and isinstance(value, ast.BinOp) and self._program.same(value.left, variable)

    def _runs_with(self, node: ast.AST, leader: ast.AST, but_for: int = 0) -> bool:
        """Whether a node runs whenever another does, leaving aside so many of its innermost conditions."""
        program = self._program
        if program.scope(node) is not program.scope(leader) or program.loop(node) is not program.loop(leader):
            return False
        return set(program.conditions(node)[but_for:]) <= set(program.conditions(leader))

    def _is_in_step(self, node: ast.AST) -> bool:
        """Whether a statement that lowers a count only sets it up, or stands beside one that takes items out."""
        program = self._program
        scope = program.scope(node)
        if program.loop(node) is None and (not isinstance(scope, Function) or scope.name == "__init__"):
            return True
        return any(program.block(gone.use) is program.block(node) for gone in self._changes.removals)

    def _outlasts(self, variable: ast.expr) -> bool:
        """Whether it lives as long as the container. A function's local starts anew at each call."""
        program = self._program
        if not isinstance(variable, ast.Name) or not isinstance(program.home(variable), Function):
            return True
        container = self._container
        if not isinstance(container, ast.Name) or self._is_a_parameter(container) or self._is_a_parameter(variable):
            return False
        return program.home(container) is program.home(variable)

    def _is_a_parameter(self, variable: ast.expr) -> bool:
        return isinstance(variable, ast.Name) and self._program.arguments(variable) is not None


def _measured_by(node: ast.expr) -> ast.expr | None:
    """Return `x` for `len(x)`, `x.qsize()` or `x.shape[0]`."""
    if isinstance(node, ast.Call) and last_name(node.func) == "len" and node.args:
        return node.args[0]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("qsize", "__len__"):
        return node.func.value
    if isinstance(node, ast.Subscript) and ast.unparse(node).endswith(".shape[0]"):
        return getattr(node.value, "value", None)
    return None


def _is_the_length(value: ast.expr, container: ast.expr, program: Program) -> bool:
    measured = _measured_by(value)
    return measured is not None and program.same(measured, container)


def _without_min(value: ast.expr | None) -> ast.expr | None:
    if isinstance(value, ast.Call) and last_name(value.func) == "min":
        return next((part for part in value.args if isinstance(part, ast.BinOp)), None)
    return value


def _is_a_step(setting: Setting) -> bool:
    return isinstance(setting.statement, ast.AugAssign)


def _is_by_one(setting: Setting) -> bool:
    more = setting.value
    if not _is_a_step(setting):
        more = getattr(_without_min(more), "right", None)
    return isinstance(more, ast.Constant) and more.value == 1
