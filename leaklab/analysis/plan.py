"""How many steps a job means to make, where Keras or the source of its loops tells."""

from __future__ import annotations

import ast

from leaklab.analysis.series.timeline import Timeline
from leaklab.analysis.source import parsed
from leaklab.model.ranges import RANGE_FUNCTIONS, bounds_of, whole_number
from leaklab.recording import records
from leaklab.recording.contents import Recording


def planned_steps(recording: Recording, timeline: Timeline) -> int | None:
    """Return the length of the job, unless that is unknown or the job has gone beyond it."""
    if not timeline.clocks:
        return None
    planned = _planned_ticks(timeline.clocks[0], recording)
    if not planned or planned < timeline.steps:  # The loop's function may have been called again.
        return None
    return planned


def _planned_ticks(clock: records.Clock, recording: Recording) -> int | None:
    """Multiply what Keras plans for one call, or else one tick, by the turns of each loop around the clock's line."""
    if clock.site is None or (clock.kind == "keras" and not clock.planned):
        return clock.planned
    tree = parsed(clock.site.file, recording.source_texts.get(clock.site.file, ""))
    if tree is None:
        return None
    nodes = list(ast.walk(tree))
    loops = [node for node in nodes if _is_a_loop_around(node, clock.site.line)]
    if not loops:  # Without a plan of Keras's, the line is in a function that some other line calls.
        return clock.planned
    planned = clock.planned or 1
    for loop in loops:
        if not isinstance(loop, ast.For):
            return None
        turns = _turns(loop.iter, nodes)
        if turns is None:
            return None
        planned *= turns or 1
    return planned


def _is_a_loop_around(node: ast.AST, line: int) -> bool:
    return isinstance(node, (ast.For, ast.While)) and node.lineno <= line <= (node.end_lineno or 0)


def _turns(iterable: ast.expr, nodes: list[ast.AST]) -> int | None:
    """Return the length of a `range` without a stride, also inside `tqdm` or `enumerate`."""
    if not (isinstance(iterable, ast.Call) and isinstance(iterable.func, ast.Name) and iterable.args):
        return None
    if iterable.func.id in ("tqdm", "enumerate"):
        return _turns(iterable.args[0], nodes)
    if iterable.func.id not in RANGE_FUNCTIONS or len(iterable.args) > 2:
        return None
    start, stop, _ = bounds_of(iterable, lambda argument: _number(argument, nodes))
    if start is None or stop is None:
        return None
    return stop - start


def _number(node: ast.expr, nodes: list[ast.AST]) -> int | None:
    """Return the value of a literal, or of a name that is bound once, to one."""
    if not isinstance(node, ast.Name):
        return whole_number(node)
    if any(isinstance(other, ast.arg) and other.arg == node.id for other in nodes):
        return None
    uses = [other for other in nodes if isinstance(other, ast.Name) and other.id == node.id]
    bindings = [use for use in uses if isinstance(use.ctx, ast.Store)]
    for other in nodes:
        if isinstance(other, ast.Assign) and other.targets == bindings:
            return whole_number(other.value)
    return None
