"""Decides whether the code holds a container to a length: by a guard, by a ring's index, or by trimming it."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from leaklab.analysis.caps.bounds import Bound, Bounds
from leaklab.analysis.caps.changes import Change, Changes, add_change, changes_of
from leaklab.analysis.caps.program import Condition, Function, Program, last_name
from leaklab.analysis.source import container_name
from leaklab.model.site import Site


def container_on(line: Site, path: str, program: Program) -> ast.expr | None:
    """Return the expression by which a line adds to the container at `path`."""
    found = Changes()
    for use in program.on_line(line):
        # `lists[key].append(item)` lengthens one of the lists, and a cap on that is none on `lists`.
        if isinstance(use, ast.Subscript) == path.endswith("]") or isinstance(use, ast.Name):
            add_change(use, program, found)
    uses = [change.use for change in found.additions + found.stores]
    named = [use for use in uses if last_name(use) == container_name(path)]
    if len(named or uses) != 1:
        return None
    return (named or uses)[0]


class Guards:
    """All that the source does to one container. `filled` is where it was found to grow."""

    def __init__(self, filled: ast.expr, is_a_dict: bool, program: Program, step_site: Site | None) -> None:
        self._filled = filled
        self._program = program
        self._step_site = step_site
        self._changes = changes_of(filled, program)
        self._additions = self._changes.additions
        if is_a_dict:
            self._additions = self._additions + self._changes.stores

    def bound(self, was_seen: bool) -> Bound | None:
        """Return the bound that every addition is held to. `was_seen`: a window saw the container grow at `filled`."""
        additions = [added for added in self._additions if self._counts(added, was_seen)]
        additions = additions or [added for added in self._additions if added.use is self._filled]
        additions = [added for added in additions if not self._only_replaces(added)]
        additions.sort(key=lambda added: added.use is not self._filled)
        bounds = [self._bound_on(added, added.use) or self._bound_in_callers(added) for added in additions]
        if not all(bounds):
            return None
        return next(iter(bounds), None)

    def _counts(self, added: Change, was_seen: bool) -> bool:
        """Whether an addition may run again and again while the job makes its steps."""
        program = self._program
        scope = program.scope(added.use)
        if was_seen and added.use is self._filled:
            return True
        if was_seen and scope is not program.scope(self._filled):
            return False
        if isinstance(scope, Function) and not was_seen and not program.named(scope.name):
            # A callback and an operator are called without being named.
            return scope.name.startswith(("on_", "__")) and scope.name != "__init__"
        return not any(self._only_prepares(added.use, other.use) for other in self._additions)

    def _only_replaces(self, added: Change) -> bool:
        """Whether an item goes whenever this one comes."""
        program = self._program
        beside = [gone for gone in self._changes.removals if program.block(gone.use) is program.block(added.use)]
        return any(gone.is_single and self._is_one_for_one(gone.use, added) for gone in beside)

    def _only_prepares(self, use: ast.expr, later: ast.expr) -> bool:
        """Whether a statement is over before the loop with another one begins, as the first filling of a buffer is."""
        program = self._program
        if program.scope(use) is not program.scope(later) or later.lineno <= use.lineno or not program.loop(later):
            return False
        loops = [outer for outer in program.outward(later) if isinstance(outer, ast.For | ast.While)]
        return not any(program.lies_in(use, loop) for loop in loops) and not self._is_among_the_steps(use)

    def _bound_in_callers(self, added: Change) -> Bound | None:
        """Return the bound that all calls of the adding function are held to."""
        program = self._program
        scope = program.scope(added.use)
        if not isinstance(scope, Function):
            return None
        beside = [other for other in self._additions if program.scope(other.use) is scope]
        is_single = added.is_single and len(beside) == 1 and program.loop(added.use) is None
        calls = program.calls(scope)
        is_single = is_single and len({(program.scope(call), program.loop(call)) for call in calls}) == len(calls)
        bounds = [self._bound_on(Change(call, is_single), added.use) for call in calls]
        if not all(bounds):
            return None
        return next(iter(bounds), None)

    def _bound_on(self, added: Change, container: ast.expr) -> Bound | None:
        bounds = Bounds(container, added.use, self._changes, self._program)
        if added.key is not None and (ring := bounds.of_ring(added.key)):
            return ring
        found = self._guard(added, bounds) or self._overwritten(added, bounds)
        for removal in self._changes.removals:
            found = found or self._trim(removal, added, bounds)
        if found and found.is_exact and not added.is_single:
            return None
        return found

    def _guard(self, added: Change, bounds: Bounds) -> Bound | None:
        """Return the bound of `if len(x) < n: x.append(item)`."""
        program = self._program
        loop = program.loop(added.use)
        for condition in program.conditions(added.use):
            if self._is_among_the_steps(added.use) and not program.lies_in(condition.test, loop):
                break  # It was asked once, before the steps began.
            if program.ends_a_loop(condition.test):
                continue  # Every leak ends with its job.
            if bound := bounds.implied_by(condition):
                return bound
        return None

    def _overwritten(self, added: Change, bounds: Bounds) -> Bound | None:
        """Return the bound of `if self.full: x[position] = item` with `else: x.append(item)`."""
        program = self._program
        for test, outcome in program.conditions(added.use)[:1]:
            while isinstance(test, ast.UnaryOp):
                test = test.operand
            if not isinstance(test, ast.Name | ast.Attribute):
                return None
            is_raised = any(program.conditions(setting.statement) for setting in program.settings(test))
            opposite = Condition(program.conditions(added.use)[0].test, not outcome)
            for store in self._changes.stores:
                if is_raised and store.key is not None and opposite in program.conditions(store.use):
                    return bounds.of_ring(store.key)
        return None

    def _trim(self, removal: Change, added: Change, bounds: Bounds) -> Bound | None:
        """Return the bound of `if len(x) > n: x.pop(0)` or `x = x[-n:]`, if it keeps up with an addition."""
        program = self._program
        place = self._place_beside(removal.use, added.use)
        if place is None:
            return None
        conditions = program.conditions(removal.use)
        if place is not removal.use:
            conditions += program.conditions(place)
        conditions = [condition for condition in conditions if condition not in program.conditions(added.use)]
        unless = {test: bounds.implied_by(Condition(test, not outcome)) for test, outcome in conditions}
        bound = next(filter(None, unless.values()), None)
        loop = program.loop(removal.use)
        is_repeated = isinstance(loop, ast.While) and unless.get(loop.test) is not None
        if removal.is_single and not is_repeated and not self._is_one_for_one(place, added):
            return None
        if bound is None and removal.leaves is not None:
            bound = Bound(removal.leaves)
        if bound is None:
            return None
        for test in [test for test, found in unless.items() if found is None]:
            if bounds.asks_for(bound, test):
                bound = replace(bound, is_optional=True)
            elif (removal.is_single and not is_repeated) or not _is_periodic(test):
                return None
        return bound

    def _place_beside(self, removal: ast.AST, addition: ast.expr) -> ast.AST | None:
        """Return the removal, or the call that leads to it, if it runs for as long as the addition does."""
        program = self._program
        scope = program.scope(removal)
        if scope is program.scope(addition):
            loops = [outer for outer in program.outward(addition) if isinstance(outer, ast.For | ast.While)]
            shares_a_loop = any(program.lies_in(removal, loop) for loop in loops)
            ends_each_call = isinstance(scope, Function) and not self._is_a_local_of(scope)
            if shares_a_loop or not loops or (ends_each_call and not any(map(self._has_the_step, loops))):
                return removal
            return None
        places: list[ast.AST] = [removal]
        if isinstance(scope, Function):
            places = list(program.calls(scope))
        beside = [place for place in places if program.scope(place) is program.scope(addition)]
        if beside:
            return self._place_beside(beside[0], addition)
        return next((place for place in places if self._is_repeated(place)), None)

    def _is_repeated(self, node: ast.AST) -> bool:
        """Whether a node lies in a loop, or in a function that is called from one."""
        program = self._program
        scope = program.scope(node)
        if program.loop(node):
            return True
        return isinstance(scope, Function) and any(map(program.loop, program.calls(scope)))

    def _is_one_for_one(self, removal: ast.AST, added: Change) -> bool:
        """Whether there is a removal for each item that is added."""
        program = self._program

        def is_beside(node: ast.AST) -> bool:
            return program.scope(node) is program.scope(added.use) and program.loop(node) is program.loop(added.use)

        def excludes(other: Change) -> bool:
            own = program.conditions(added.use)
            return any(Condition(test, not outcome) in own for test, outcome in program.conditions(other.use))

        additions = [other for other in self._additions if is_beside(other.use) and not excludes(other)]
        removals = [other for other in self._changes.removals if is_beside(other.use)]
        return added.is_single and is_beside(removal) and len(additions) <= max(len(removals), 1)

    def _is_a_local_of(self, scope: ast.AST) -> bool:
        filled = self._filled
        program = self._program
        return isinstance(filled, ast.Name) and program.home(filled) is scope and program.arguments(filled) is None

    def _is_among_the_steps(self, node: ast.AST) -> bool:
        loop = self._program.loop(node)
        return loop is not None and self._has_the_step(loop)

    def _has_the_step(self, loop: ast.stmt) -> bool:
        step = self._step_site
        if step is None or step.file != self._program.site(loop).file:
            return False
        return loop.lineno <= step.line <= (loop.end_lineno or 0)


def _is_periodic(test: ast.expr) -> bool:
    return bool(re.fullmatch(r"[^%]+ % [\w.]+ == \d+|not [^%]+ % [\w.]+", ast.unparse(test)))
