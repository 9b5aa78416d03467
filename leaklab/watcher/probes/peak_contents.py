"""Reads what is in a peak. It is asked only for a large surge, a refused request or a spike on a device."""

from __future__ import annotations

import dataclasses
import os
import sys
import weakref
from typing import Any, Callable, Hashable

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.tensorflow import devices, graph_needs, running_graphs, variable_totals
from leaklab.watcher.tensorflow.graph_needs import GraphRun

_MOST_RUNS_READ = 8  # A large graph takes up to a second, and a job may surge with ever new shapes.
_MOST_NAMES = 2000  # Of one frame's globals.


def of_variables(device: str, recorder: Recorder) -> records.PeakContents:
    """Read what can be told of a step that has ended."""
    totals = _variables_on(device, recorder, None)
    return records.PeakContents(totals.weights, totals.optimizer)


def _variables_on(device: str, recorder: Recorder, graph: Any) -> variable_totals.VariableTotals:
    """Add up the variables that were seen to be made, and those of a graph, which may be older than the watching."""
    variables = [variable for group in recorder.groups_of("variables") for variable in group.members()]
    if graph is not None:
        variables += variable_totals.of_graph(graph)
    return variable_totals.on(device, variables)


class PeakReader:
    """`usual_batch` gives the batch size of the program's pipelines, if they all have one."""

    def __init__(self, recorder: Recorder, usual_batch: Callable[[], int | None]) -> None:
        self._recorder = recorder
        self._usual_batch = usual_batch
        self._needs: weakref.WeakKeyDictionary[Any, dict[Hashable, records.GraphNeed | None]]
        self._needs = weakref.WeakKeyDictionary()  # By graph, and then by what it was given.
        self._runs_read = 0

    def of_a_surge(self, top: Frame | None, pause: Callable[[], None]) -> records.PeakContents:
        """Read the host's memory. `pause` is called every few milliseconds."""
        run = None
        if running_graphs.is_in_a_graph(top) and computes_on_the_host():
            run = running_graphs.on_the_stack(top, self._usual_batch())
        contents = self._read(devices.CPU, run, pause)
        contents.arrays = _bytes_of_named_arrays(top)
        return contents

    def of_a_refusal(self, device: str, top: Frame) -> records.PeakContents:
        contents = self._read(device, running_graphs.on_the_stack(top, self._usual_batch()), lambda: None)
        contents.tracing = running_graphs.is_tracing(top)
        return contents

    def _read(self, device: str, run: GraphRun | None, pause: Callable[[], None]) -> records.PeakContents:
        totals = _variables_on(device, self._recorder, run and run.graph)
        contents = records.PeakContents(totals.weights, totals.optimizer)
        if run is None:
            return contents
        known = self._needs.setdefault(run.graph, {})
        key = (repr(run.fed), run.batch, len(run.operations))
        if key not in known and self._runs_read < _MOST_RUNS_READ:
            self._runs_read += 1
            known[key] = graph_needs.need_of(run, totals.shapes, pause)
        need = known.get(key)
        if need is not None:
            largest = [dataclasses.replace(maker, site=self._recorder.site(maker.site)) for maker in need.largest]
            contents.graph = dataclasses.replace(need, largest=largest)
        return contents


def computes_on_the_host() -> bool:
    """Whether no GPU can have the tensors of a step. TensorFlow is not asked, since that could start its runtime."""
    return not os.path.exists("/dev/nvidiactl") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def _bytes_of_named_arrays(top: Frame | None) -> int:
    """Add up the NumPy arrays in the variables of the user's running code. Views count once, and mapped files not."""
    array_type = getattr(sys.modules.get("numpy"), "ndarray", None)
    sizes = {}
    for frame in user_code.user_frames(top):
        for value in [*frame_locals.locals_of(frame).values(), *list(frame.f_globals.values())[:_MOST_NAMES]]:
            if type(value) is not array_type:
                continue
            while type(value.base) is array_type:
                value = value.base
            if value.base is None:
                sizes[id(value)] = int(value.nbytes)
    return sum(sizes.values())
