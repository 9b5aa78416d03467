"""The graphs that a tf.compat.v1.Session runs, and the ops that are added to them afterwards."""

from __future__ import annotations

import weakref
from collections import defaultdict
from typing import Any

from leaklab.recording import records
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import graphs

# Finding an op's line is slow, and TensorFlow then keeps about 4 KB of frames for it.
_MOST_LOOKED_AT = 40  # Of the ops added since the last sample.
_FIRST_LOOKS = 8  # After so many, the lines are known, and a few ops keep their proportions up to date.
_MOST_LOOKED_AT_LATER = 8


class GraphOps(Probe):
    """Counts graphs by the line that first ran them, and their new ops by the line that added them."""

    name = "graphs and tapes"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._ops_seen: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # By graph.
        self._looks = 0

    def follow(self, session: Any) -> None:
        """Follow the graph of a TensorFlow session that is being run, if it is new."""
        graph = session.graph
        if graph in self._ops_seen:
            return
        self._ops_seen[graph] = graphs.operation_count(graph)
        group = self._recorder.groups.at(user_code.caller_site(), "graphs")
        if group is not None:
            group.track(graph)

    def sample(self, sample: records.Sample) -> None:
        for graph, seen in list(self._ops_seen.items()):
            count = graphs.operation_count(graph)
            if count > seen:
                self._ops_seen[graph] = count
                self._count_by_line(graphs.operations_since(graph, seen))

    def _count_by_line(self, added: list[Any]) -> None:
        """Share all the added ops among lines, in the proportions of some of them."""
        self._looks += 1
        some = added[-_MOST_LOOKED_AT:]
        if self._looks > _FIRST_LOOKS:
            gap = len(some) // _MOST_LOOKED_AT_LATER + 1
            some = some[self._looks % gap :: gap]  # Another part each time, since a loop adds its ops in one order.
        scale = len(added) / max(len(some), 1)
        by_line = defaultdict(list)
        for op in some:
            by_line[graphs.operation_site(op)].append(op)
        for site, ops in by_line.items():
            size = sum(graphs.constant_bytes(op) for op in ops)
            group = self._recorder.groups.at(site, "ops", op=ops[-1].type)
            if group is not None:
                group.count(round(len(ops) * scale), round(size * scale))
