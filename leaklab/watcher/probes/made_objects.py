"""Things that a loop can make and forget: variables, tapes, seeded kernels and TF1 ops, each by its line."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

from leaklab.watcher.core.patching import Function, Patches, Wrap
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import graphs, objects, targets

_OPS_LOOKED_AT = 40


def afterwards(recorder: Recorder, probe: str, look: Callable[[Any], None]) -> Wrap:
    """Wraps a method so that `look` sees its object once it has returned."""

    def wrap(original: Function) -> Function:
        def method(thing: Any, /, *arguments: Any, **keywords: Any) -> Any:
            result = original(thing, *arguments, **keywords)
            recorder.guard(probe, look, thing)
            return result

        return method

    return wrap


class Makers:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder = recorder
        self._graphs: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        for probe, makers, look in (
            ("variables", targets.NEW_VARIABLE + targets.RESTORED_VARIABLE, self._variable),
            ("tapes", targets.TAPE_ENTER, self._tape),
            ("seeded ops", targets.OPERATION_SEED, self._seed),
        ):
            if recorder.is_on(probe):
                patches.wrap(makers, afterwards(recorder, probe, look))

    def _variable(self, variable: Any) -> None:
        if not objects.building_graph() and (group := self._recorder.group("variables", "", user_code.caller_site())):
            group.track(variable, objects.variable_bytes(variable))

    def _tape(self, tape: Any) -> None:
        if not objects.building_graph():
            persistent = objects.tape_is_persistent(tape)
            if group := self._recorder.group("tapes", "", user_code.caller_site(), persistent=persistent):
                group.track(tape)

    def _seed(self, _context: Any) -> None:
        if group := self._recorder.group("seeds", "", user_code.caller_site()):
            group.count()

    def saw_session(self, session: Any) -> None:
        graph = session.graph
        if graph not in self._graphs:
            self._graphs[graph] = graphs.operation_count(graph)
            if group := self._recorder.group("graphs", "", user_code.caller_site()):
                group.track(graph)

    def sample(self) -> None:
        for group in self._recorder.groups_of("tapes"):
            for tape in group.members()[-200:]:
                if not objects.tape_is_recording(tape):
                    group.forget(id(tape))
        for graph, seen in list(self._graphs.items()):
            if (count := graphs.operation_count(graph)) > seen:
                self._graphs[graph] = count
                self._count_operations(graphs.operations_since(graph, seen))

    def _count_operations(self, added: list[Any]) -> None:
        looked_at = added[-_OPS_LOOKED_AT:]
        scale = len(added) / max(len(looked_at), 1)
        counts: Counter[user_code.Site | None] = Counter()
        sizes: Counter[user_code.Site | None] = Counter()
        types = {}
        for operation in looked_at:
            site = graphs.operation_site(operation)
            counts[site] += 1
            sizes[site] += graphs.constant_bytes(operation)
            types[site] = operation.type
        for site, count in counts.items():
            if group := self._recorder.group("ops", "", site, op=types[site]):
                group.count(round(count * scale), round(sizes[site] * scale))
