"""How many steps a job means to make, where Keras or the source of its loops tells."""

from __future__ import annotations

import ast
import math

from leaklab.analysis.series.timeline import Timeline
from leaklab.analysis.source import parsed
from leaklab.recording.contents import Recording


def planned_steps(recording: Recording, timeline: Timeline) -> int | None:
    """None if it is not known, or if the job has gone beyond it, as when the loop's function is called again."""
    if not timeline.clocks:
        return None
    clock = timeline.clocks[0]
    planned = clock.planned
    if clock.site and (planned or clock.kind != "keras"):
        file, line = clock.site
        turns = _turns_around(parsed(file, recording.source_texts.get(file, "")), line)
        # With no loop around it, the line is in a function that some other line calls.
        planned = None if None in turns or not (turns or planned) else (planned or 1) * math.prod(filter(None, turns))
    return planned if planned and planned >= timeline.steps else None


def _turns_around(tree: ast.AST | None, line: int) -> list[int | None]:
    if tree is None:
        return [None]
    nodes = list(ast.walk(tree))
    loops = [n for n in nodes if isinstance(n, (ast.For, ast.While)) and n.lineno <= line <= (n.end_lineno or 0)]
    return [_turns(loop.iter, nodes) if isinstance(loop, ast.For) else None for loop in loops]


def _turns(source: ast.expr, nodes: list[ast.AST]) -> int | None:
    if not (isinstance(source, ast.Call) and isinstance(source.func, ast.Name) and source.args):
        return None
    if source.func.id in ("tqdm", "enumerate"):
        return _turns(source.args[0], nodes)
    numbers = [_number(argument, nodes) for argument in source.args]
    if source.func.id not in ("range", "trange") or None in numbers or len(numbers) > 2:
        return None
    *start, stop = (number or 0 for number in numbers)
    return stop - sum(start)


def _number(node: ast.expr, nodes: list[ast.AST]) -> int | None:
    """A literal, or a name that is bound once, to one."""
    if isinstance(node, ast.Name):
        name = node.id
        stores = [n for n in nodes if isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Store)]
        values = [n.value for n in nodes if isinstance(n, ast.Assign) and n.targets == stores]
        is_parameter = any(isinstance(n, ast.arg) and n.arg == name for n in nodes)
        node = values[0] if values and not is_parameter else node
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None
