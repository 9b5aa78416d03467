"""The time in which a program builds the graph that its first session will run. Memory rises then, and is no leak."""

from __future__ import annotations

import weakref
from typing import Any

from leaklab.recording import records
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.tensorflow import graphs, targets

_MOST_GRAPHS = 8  # A program that makes more, and runs none, is not merely starting.


class GraphBuilding(Probe):
    """Records each sample before which ops were added, until a session runs or steps are found."""

    name = "graph building"

    def __init__(self, recorder: Recorder, clocks: Clocks) -> None:
        super().__init__(recorder)
        self._clocks = clocks
        self._graphs: list[weakref.ref[Any]] = []
        self._ops = 0
        self._is_over = False

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.NEW_GRAPH, after=self._made)

    def _made(self, graph: Any) -> None:
        if not self._is_over and graphs.is_for_a_session(graph):
            self._graphs.append(weakref.ref(graph))
            self._is_over = len(self._graphs) > _MOST_GRAPHS

    def sample(self, sample: records.Sample) -> None:
        if not self._graphs or self._has_ended():
            return
        alive = [reference() for reference in self._graphs]
        ops = sum(graphs.operation_count(graph) for graph in alive if graph is not None)
        if ops > self._ops:
            self._recorder.add(records.Building())
        self._ops = ops

    def session_runs(self, session: Any) -> None:
        if not self._has_ended():
            self._is_over = True
            self._recorder.add(records.Building(graphs.variable_bytes(session.graph)))

    def _has_ended(self) -> bool:
        leader = self._clocks.leader
        if leader is not None and leader.rank > ranks.LOOP and leader.recurs:
            self._is_over = True
        return self._is_over
