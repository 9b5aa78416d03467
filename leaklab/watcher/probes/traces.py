"""Graph traces: which function was traced, what had changed, and what each trace kept."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from threading import get_ident
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.patching import Function, Patches
from leaklab.watcher.core.recorder import Group, Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.tensorflow import functions, objects, targets
from leaklab.watcher.tensorflow.functions import Leaf

_ALWAYS_RECORDED = 20


@dataclass
class _Trace:
    group: Group
    record: Record
    live_before: int
    earlier: list[dict[str, Leaf]]
    arguments: tuple[Any, ...]


class Traces:
    def __init__(self, recorder: Recorder, gauge: Gauge, patches: Patches) -> None:
        self._recorder, self._gauge = recorder, gauge
        self.tracing: set[int] = set()  # Threads that are inside a trace.
        self.unsettled: dict[int, list[_Trace]] = {}  # Traces whose first call is still running, by thread.
        self.saw_gradient: set[int] = set()
        self.is_calling = lambda: False
        patches.wrap(targets.TRACE, self._wrap)

    def _wrap(self, original: Function) -> Function:
        def trace(*arguments: Any, **keywords: Any) -> Any:
            thread = get_ident()
            if thread in self.tracing:  # A nested trace is part of the outer one's cost.
                return original(*arguments, **keywords)
            begun = self._recorder.guard("traces", self._begin, arguments)
            self.tracing.add(thread)
            try:
                concrete = original(*arguments, **keywords)
            finally:
                self.tracing.discard(thread)
            if begun is not None:
                self._recorder.guard("traces", self._traced, begun, concrete)
            return concrete

        return trace

    def _begin(self, arguments: tuple[Any, ...]) -> _Trace | None:
        request = functions.request(arguments)
        call, code = user_code.caller_site(), request.code
        ours = code is not None and user_code.USER_FILES[code.co_filename]
        site = (code.co_filename, code.co_firstlineno) if code is not None and ours else call
        number = functions.cached_count(request.cache) + 1
        kind = "functions" if number == 1 else "traces"
        group = self._recorder.group(kind, request.name, site, jit=request.jit, defined_by_user=ours)
        if group is None:
            return None
        record = {"group": group.id, "name": request.name, "site": self._recorder.site(call), "number": number}
        return _Trace(group, record, self._gauge.live(), functions.earlier_signatures(request.cache), arguments)

    def _traced(self, trace: _Trace, concrete: Any) -> None:
        trace.group.track(functions.graph_of(concrete))
        self.unsettled.setdefault(get_ident(), []).append(trace)
        if not self.is_calling():
            self.settle(None)

    def settle(self, result: Any) -> None:
        """Called when the call that traced has returned: about half of a trace's bytes come with its first run."""
        traces = self.unsettled.pop(get_ident(), [])
        level = self._gauge.live() - _tensor_bytes(result) if traces else 0
        for trace in reversed(traces):
            cost, level = max(level - trace.live_before, 0), trace.live_before
            trace.group.bytes += cost
            trace.record["bytes"] = cost
        for trace in traces:
            made = trace.group.made
            if made <= _ALWAYS_RECORDED or made % 2 ** int(math.log2(made / 8)) == 0:
                self._write(trace)

    def _write(self, trace: _Trace) -> None:
        signature = functions.traced_signature(trace.arguments)
        changes = min((_changes(earlier, signature) for earlier in trace.earlier), key=len, default=[])
        described = {name: leaf.text for name, leaf in signature.items() if leaf.kind != "structure"}
        self._recorder.write("trace", **trace.record, signature=described, changes=changes[:6])


def _tensor_bytes(result: Any) -> int:
    if result is None:
        return 0
    values = sys.modules["tensorflow"].nest.flatten(result)
    return sum(objects.tensor_bytes(value) for value in values if type(value) is objects.tensor_type())


def _changes(before: dict[str, Leaf], after: dict[str, Leaf]) -> list[Record]:
    changes: list[Record] = []
    for name, new in after.items():
        old = before.get(name)
        if old is None or old == new:
            continue
        change: Record = {"argument": name, "how": new.kind, "before": old.text, "after": new.text}
        if old.kind != new.kind:
            change["how"] = "type"
        elif new.kind == "value":
            change["type"] = new.dtype
        elif new.kind == "tensor" and old.dtype != new.dtype:
            change["how"] = "dtype"
        elif new.kind == "tensor" and old.shape and new.shape and len(old.shape) == len(new.shape):
            axes = [axis for axis, pair in enumerate(zip(old.shape, new.shape, strict=True)) if pair[0] != pair[1]]
            change.update(how="shape", axes=axes)
        elif new.kind == "tensor":
            change["how"] = "rank"
        changes.append(change)
    return changes
