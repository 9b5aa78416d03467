"""The loops around a step as the source alone tells them, for a recording that has no looks at the live ones."""

from __future__ import annotations

import ast

from leaklab.analysis.source import parsed
from leaklab.model import loop_lengths
from leaklab.model.ranges import whole_number
from leaklab.recording import records
from leaklab.recording.contents import Recording


class _Constants(loop_lengths.Names):
    """Knows the names that a file binds once, to a literal."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self._nodes = nodes

    def number(self, node: ast.expr) -> int | None:
        if not isinstance(node, ast.Name):
            return None
        if any(isinstance(other, ast.arg) and other.arg == node.id for other in self._nodes):
            return None
        uses = [other for other in self._nodes if isinstance(other, ast.Name) and other.id == node.id]
        bindings = [use for use in uses if isinstance(use.ctx, ast.Store)]
        for other in self._nodes:
            if isinstance(other, ast.Assign) and other.targets == bindings:
                return whole_number(other.value)
        return None


def around(clock: records.Clock, recording: Recording) -> list[records.Loop]:
    """Return the loops around a clock's line, outermost first, and then what Keras plans for one call."""
    of_keras = []
    if clock.kind == "keras":
        of_keras = [records.Loop(clock.planned)]
    if clock.site is None:
        return of_keras
    tree = parsed(clock.site.file, recording.source_texts.get(clock.site.file, ""))
    if tree is None:
        return []
    nodes = list(ast.walk(tree))
    statements = _loops_around(clock.site.line, nodes)
    if _is_called_in_a_loop(clock.site.line, nodes):
        return []
    lengths = [loop_lengths.length_of(statement, _Constants(nodes)) for statement in statements]
    return [records.Loop(*length) for length in lengths] + of_keras


def _loops_around(line: int, nodes: list[ast.AST]) -> list[ast.For | ast.While]:
    return [node for node in nodes if isinstance(node, (ast.For, ast.While)) and _spans(node, line)]


def _is_called_in_a_loop(line: int, nodes: list[ast.AST]) -> bool:
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef) and _spans(node, line)}
    for node in nodes:
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if name in functions and _loops_around(node.lineno, nodes):
                return True
    return False


def _spans(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)
