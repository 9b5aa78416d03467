"""Works out how many turns a loop makes, from its source and from what is known of the names in it.

The watcher knows their values in the running job. The analysis knows only those that the source fixes.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

from leaklab.model import ranges

_RANGES = (*ranges.RANGE_FUNCTIONS, "arange", "xrange")
_ENDLESS = ("count", "cycle")
_AS_LONG_AS_THEIR_ARGUMENT = ("tqdm", "track", "enumerate", "reversed", "sorted", "list", "tuple", "iter")
_AS_LONG_AS_THEIR_OWNER = ("items", "keys", "values", "as_numpy_iterator")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,  # It overflows at once, where `**` would compute for ever.
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "int": int,
    "round": round,
    "min": min,
    "max": max,
    "ceil": math.ceil,
    "floor": math.floor,
}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_LOOPS = (ast.For, ast.While)
_MOST_TURNS = 10**12  # A larger bound, such as `sys.maxsize`, stands for none.


class _Spellings(NamedTuple):
    """The operators that compare a counter with a bound, each with the turns that it adds to the bound."""

    counter_first: dict[type, int]
    counter_last: dict[type, int]


_WHILE_BELOW = _Spellings({ast.Lt: 0, ast.NotEq: 0, ast.LtE: 1}, {ast.Gt: 0, ast.GtE: 1})
_UNTIL_REACHED = _Spellings({ast.GtE: 0, ast.Eq: 0, ast.Gt: 1}, {ast.LtE: 0, ast.Lt: 1})


class Length(NamedTuple):
    """How far a loop goes. What is not known is None."""

    turns: int | None = None
    done: int | None = None  # The turns before the present one.
    may_end_early: bool = False


class Names:
    """What is known of a name, an attribute or an item. This base knows nothing."""

    def number(self, node: ast.expr) -> float | None:
        return None

    def length(self, node: ast.expr) -> int | None:
        return None


def length_of(loop: ast.For | ast.While, names: Names) -> Length:
    """Return the length that a loop's head gives it, or an `if step >= n: break` in its body."""
    exits = list(_exits(loop.body))
    bounds = []
    ways_out = 0
    if isinstance(loop, ast.For):
        bounds.append(_of_a_for(loop, names))
        ways_out += _function_name(loop.iter) not in _ENDLESS
    elif not ranges.literal(loop.test):
        tests = _joined_by(ast.And, loop.test)
        bounds += [_bound_in(test, _WHILE_BELOW, loop, names) for test in tests]
        ways_out += len(tests)
    has_a_length = any(map(_is_known, bounds))
    for statement in loop.body:
        if isinstance(statement, ast.If) and statement.body[-1] in exits:
            tests = _joined_by(ast.Or, statement.test)
            ways_out += len(tests) - 1
            # Beside a length, a bound on anything but the loop's own variable is only a way to end early.
            usable = [test for test in tests if not has_a_length or _is_on_the_variable_of(loop, test)]
            bounds += [_bound_in(test, _UNTIL_REACHED, loop, names) for test in usable]

    known = list(filter(_is_known, bounds))
    if not known:
        return Length()
    shortest = known[0]
    if isinstance(loop, ast.For) and has_a_length:
        shortest = min(known, key=lambda bound: (bound.turns or 0) - (bound.done or 0))
    return shortest._replace(may_end_early=ways_out + len(exits) > 1)


def _is_known(bound: Length) -> bool:
    return bound.turns is not None and 0 < bound.turns < _MOST_TURNS


def _is_on_the_variable_of(loop: ast.For | ast.While, test: ast.expr) -> bool:
    if not (isinstance(loop, ast.For) and isinstance(test, ast.Compare)):
        return False
    return bool(_names_in(test.left) & _names_in(loop.target))


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _exits(body: list[Any], in_inner_loop: bool = False) -> Iterator[ast.AST]:
    """Yield the statements that leave a loop on purpose."""
    for node in body:
        is_exit_call = isinstance(node, ast.Expr) and _function_name(node.value) in ("exit", "quit")
        if isinstance(node, ast.Return) or is_exit_call or (isinstance(node, ast.Break) and not in_inner_loop):
            yield node
        elif not isinstance(node, (*_SCOPES, ast.expr)):
            yield from _exits(list(ast.iter_child_nodes(node)), in_inner_loop or isinstance(node, _LOOPS))


def _joined_by(word: type, test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, word):
        return test.values
    return [test]


def _bound_in(test: ast.expr, spellings: _Spellings, loop: ast.stmt, names: Names) -> Length:
    """Read a comparison of a counter with a bound."""
    if not isinstance(test, ast.Compare) or len(test.ops) != 1:
        return Length()
    counter, bound = test.left, test.comparators[0]
    extra_turns = spellings.counter_first.get(type(test.ops[0]))
    if extra_turns is None:
        counter, bound = bound, counter
        extra_turns = spellings.counter_last.get(type(test.ops[0]))
    done = _number(counter, names)
    turns = _whole_number(bound, names)
    if extra_turns is None or turns is None or type(done) is not int:  # A loss or a time is no count.
        return Length()
    if not _counts_up(counter, loop):
        return Length()
    return Length(turns + extra_turns, done)


def _counts_up(counter: ast.expr, loop: ast.stmt) -> bool:
    """Whether it may: a constant does not, nor a count of bad epochs that the loop sets back."""
    if ranges.literal(counter) is not None:
        return False
    for node in ast.walk(loop):
        is_reset = isinstance(node, ast.Assign) and ranges.literal(node.value) is not None
        if is_reset and any(_spelling(target) == _spelling(counter) for target in vars(node)["targets"]):
            return False
    return True


def _spelling(node: ast.AST) -> str:
    """Return the same text for an expression that is read as for one that is assigned to."""
    return ast.dump(node).replace("Store()", "Load()")


def _of_a_for(loop: ast.For, names: Names) -> Length:
    turns = _elements(loop.iter, names)
    if "_" in _names_in(loop.target) and any("_" in _names_in(statement) for statement in loop.body):
        return Length(turns)  # Another line sets that variable too.
    return Length(turns, _position(loop.target, loop.iter, names))


def _position(target: ast.expr, source: ast.expr, names: Names) -> int | None:
    """Return the turns that a `for` has made, where its variable counts them."""
    if not (isinstance(source, ast.Call) and source.args):
        return None
    function = _function_name(source)
    if function in ("tqdm", "track"):
        return _position(target, source.args[0], names)
    start: int | None = 0
    stride: int | None = 1
    if function in _RANGES:
        start, _, stride = ranges.bounds_of(source, lambda argument: _whole_number(argument, names))
    elif function == "enumerate" and isinstance(target, ast.Tuple):
        target = target.elts[0]
        for given in (*source.args[1:], *(keyword.value for keyword in source.keywords)):
            start = _whole_number(given, names)
    else:
        return None
    value = _whole_number(target, names)
    if value is None or start is None or not stride:
        return None
    return (value - start) // stride


def _elements(node: ast.expr, names: Names) -> int | None:
    """Return the number of things that an expression gives when it is iterated."""
    if isinstance(node, (ast.List, ast.Tuple)):
        if any(isinstance(element, ast.Starred) for element in node.elts):
            return None
        return len(node.elts)
    if not isinstance(node, ast.Call):
        return names.length(node)
    function = _function_name(node)
    if function in _RANGES:
        start, stop, stride = ranges.bounds_of(node, lambda argument: _whole_number(argument, names))
        if start is None or stop is None or not stride:
            return None
        return max(-((start - stop) // stride), 0)
    if function in _AS_LONG_AS_THEIR_ARGUMENT and node.args:
        return _elements(node.args[0], names)
    if function == "zip":
        return _least([_elements(argument, names) for argument in node.args])
    if function == "islice" and len(node.args) == 2:
        return _least([_elements(node.args[0], names), _whole_number(node.args[1], names)])
    if isinstance(node.func, ast.Attribute) and function in _AS_LONG_AS_THEIR_OWNER:
        return _elements(node.func.value, names)
    if isinstance(node.func, ast.Attribute) and function == "take" and node.args:
        return _least([_elements(node.func.value, names), _whole_number(node.args[0], names)])
    return None


def _least(lengths: list[int | None]) -> int | None:
    return min((length for length in lengths if length is not None and length >= 0), default=None)


def _whole_number(node: ast.expr, names: Names) -> int | None:
    value = _number(node, names)
    if value is None or (isinstance(value, float) and not value.is_integer()):
        return None
    return int(value)


def _number(node: ast.expr, names: Names) -> float | None:
    """Return the value of a sum over literals, names and lengths."""
    literal = ranges.literal(node)
    if isinstance(literal, (int, float)):
        return literal
    if isinstance(node, ast.BinOp):
        return _applied(_OPERATORS.get(type(node.op)), [node.left, node.right], names)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return _applied(operator.neg, [node.operand], names)
    if not isinstance(node, ast.Call):
        return names.number(node)
    if _function_name(node) == "len" and node.args:
        return _elements(node.args[0], names)
    return _applied(_FUNCTIONS.get(_function_name(node)), node.args, names)


def _applied(function: Callable[..., Any] | None, arguments: list[ast.expr], names: Names) -> float | None:
    values = [_number(argument, names) for argument in arguments]
    if function is None or not values or None in values:
        return None
    try:
        result: float = function(*values)
    except (ArithmeticError, TypeError, ValueError):
        return None
    return result


def _function_name(node: ast.expr) -> str:
    """Return `ceil` for a call of `math.ceil`, and nothing for what is no call."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr
    return ""
