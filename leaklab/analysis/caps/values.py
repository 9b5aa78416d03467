"""The value of a limit: as the censuses read it in the job, or else as the source sets it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from pathlib import PurePath

from leaklab.analysis.caps.changes import changes_of
from leaklab.analysis.caps.program import Function, Program, is_self, last_name

_DEEPEST = 6  # Names that are set from one another.
_LARGEST_EXPONENT = 64
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: lambda base, exponent: abs(base) ** min(exponent, _LARGEST_EXPONENT),
}


class NoLimit(Exception):
    """The expression changes as the job goes on, or stands for there being no limit."""


class Values:
    """`readings` has the numbers of each census. `own_path` is that of the object which is `self` to the container."""

    def __init__(self, program: Program, readings: list[dict[str, int]], own_path: str | None) -> None:
        self._program = program
        self._readings = readings
        self._own_path = own_path

    def of(self, node: ast.expr, depth: int = 0) -> float | None:
        """Return the value, or None if it is not known. Raises `NoLimit`."""
        if depth > _DEEPEST:
            return None
        if isinstance(node, ast.Constant):
            if node.value is None:
                raise NoLimit
            if isinstance(node.value, int | float):
                return node.value or None  # Redaction writes every figure as 0.
            return None
        if ast.unparse(node).endswith((".inf", "('inf')", ".maxsize")) and not ast.unparse(node).startswith("self"):
            raise NoLimit
        if isinstance(node, ast.BinOp):
            return self._of_arithmetic(node, depth)
        if isinstance(node, ast.Call):
            return self._of_call(node, depth)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            return self._of_variable(node, depth)
        return None

    def _of_arithmetic(self, node: ast.BinOp, depth: int) -> float | None:
        left = self.of(node.left, depth + 1)
        right = self.of(node.right, depth + 1)
        if left is None or right is None or type(node.op) not in _ARITHMETIC:
            return None
        try:
            return _ARITHMETIC[type(node.op)](left, right)
        except ArithmeticError:
            return None

    def _of_call(self, call: ast.Call, depth: int) -> float | None:
        name = last_name(call.func)
        if name == "len" and call.args:
            changes = changes_of(call.args[0], self._program)
            if changes.additions:
                raise NoLimit
            return None
        values = [self.of(argument, depth + 1) for argument in call.args]
        if name in ("int", "float", "round") and values:
            return values[0]
        return None

    def _of_variable(self, variable: ast.expr, depth: int) -> float | None:
        program = self._program
        settings = program.settings(variable)
        for statement, value in settings:
            is_raised = isinstance(value, ast.BinOp) and any(program.same(part, variable) for part in ast.walk(value))
            if is_raised or isinstance(statement, ast.AugAssign):
                raise NoLimit
        seen = {numbers[path] for path in self._paths(variable) for numbers in self._readings if path in numbers}
        if len(seen) > 1:
            raise NoLimit
        if seen:
            return seen.pop()
        if any(isinstance(statement, ast.For) for statement, _ in settings):
            raise NoLimit
        sources = [value for _, value in settings]
        if isinstance(variable, ast.Name):
            sources += program.arguments(variable) or []
        if len(sources) != 1 or sources[0] is None:
            return None
        return self.of(sources[0], depth + 1)

    def _paths(self, variable: ast.expr) -> list[str]:
        """Return the paths under which a census would have a variable."""
        program = self._program
        text = ast.unparse(variable).replace("'", '"')
        root = variable
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if not isinstance(root, ast.Name):
            return []
        if is_self(root):
            if self._own_path is None:
                return []
            return [self._own_path + text.removeprefix("self")]
        home = program.home(root)
        if isinstance(home, Function) and program.arguments(root) and not self._is_passed_as_it_is(root):
            return []  # A census that has this name may have another function's variable.
        module = PurePath(program.site(root).file).stem
        in_its_module = {path for numbers in self._readings for path in numbers if _ends(path, f"{module}.{text}")}
        if in_its_module and not isinstance(home, Function):
            return sorted(in_its_module)
        return [text]

    def _is_passed_as_it_is(self, parameter: ast.Name) -> bool:
        """Whether no other variable of a parameter's name holds anything else."""
        program = self._program
        passed = program.arguments(parameter) or []
        namesakes = [use for use in program.named(parameter.id) if isinstance(use, ast.Name)]
        return all(any(program.same(use, known) for known in [parameter, *passed]) for use in namesakes)


def _ends(path: str, ending: str) -> bool:
    return path == ending or path.endswith(f".{ending}")
