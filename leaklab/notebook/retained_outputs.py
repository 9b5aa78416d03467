"""Measures what a notebook keeps although no variable of the user's refers to it.

That grows with the runs of cells, and not with steps.
"""

from __future__ import annotations

import re
import sys
import threading
import traceback
from collections import Counter
from typing import Any, NamedTuple

from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import notebook_cells, user_code
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan, holders, roots
from leaklab.watcher.heap.sizing import Sizer
from leaklab.watcher.tensorflow import keras_models

_LEAST_LEFTOVER = 16 * MB  # Less is not worth a finding.
_LEAST_OUTPUT = MB  # Smaller outputs are not counted: nearly every cell has one.
_WALK_SECONDS = 1.0  # The user is waiting for the cell to end.

_LATEST_OUTPUTS = ("_", "__", "___")
_OUTPUT_NAME = re.compile(r"_+|_\d+")


class _Output(NamedTuple):
    """One reference of IPython's to the value of a cell."""

    name: str
    cell: int | None  # If the name tells.
    value: Any


class _Kept(NamedTuple):
    """What a value keeps that nothing measured before it does."""

    bytes: int
    models: int


def record(recorder: Recorder) -> None:
    """Write the notebook's leftovers into the recording. Outside a notebook it does nothing."""
    shell = notebook_cells.shell()
    if shell is None:
        return
    with collector_paused():
        kept = recorder.guard("notebook", lambda: _LeftoverSearch(recorder, shell).find())
    recorder.add(records.Leftovers(kept or []))


class _LeftoverSearch:
    """One walk of the heap, in parts. Each is charged with what those before it have not reached."""

    def __init__(self, recorder: Recorder, shell: Any) -> None:
        self._recorder = recorder
        self._shell = shell
        self._sizer = Sizer(_WALK_SECONDS)
        self._unreached_models = _built_models()
        self._weighed_variables: set[int] = set()

    def find(self) -> list[records.Leftover]:
        """Walk from the user's own names, and then measure what is left."""
        tiers = roots.tiers(threading.get_ident(), given={}, thread_groups={}, found_earlier=[])
        users_names = next(tiers)
        holders.survey([users_names], self._sizer)
        if self._sizer.ran_out:  # What was not reached may have a name all the same.
            return []
        named_models = self._take_reached_models()
        self._weigh(named_models)  # So that no leftover is charged with their variables.
        found = [self._outputs(), self._stored_traceback(), self._rebuilt_models(named_models)]
        return [leftover for leftover in found if leftover and leftover.bytes >= _LEAST_LEFTOVER]

    def _outputs(self) -> records.Leftover | None:
        """Measure the values of earlier cells."""
        large: list[tuple[_Output, _Kept]] = []
        for output in _all_outputs(self._shell):
            kept = self._measure(output.value)
            if kept.bytes >= _LEAST_OUTPUT:
                large.append((output, kept))
        if not large:
            return None
        largest, kept_by_largest = max(large, key=lambda entry: entry[1].bytes)
        holder = largest.name
        if holder.startswith("Out"):
            holder = "Out"
        return records.Leftover(
            "outputs",
            holder=holder,
            count=len(large),
            bytes=sum(kept.bytes for _, kept in large),
            models=sum(kept.models for _, kept in large),
            largest=records.LargestOutput(largest.name, kept_by_largest.bytes),
            site=self._last_line_of(_cell_of(largest, self._shell)),
        )

    def _stored_traceback(self) -> records.Leftover | None:
        """Measure the last error, whose frames keep their locals."""
        last_traceback = getattr(sys, "last_traceback", None)
        error = getattr(sys, "last_value", None)
        users_lines = [
            Site(frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(last_traceback)
            if user_code.USER_FILES[frame.f_code.co_filename]
        ]
        if not users_lines:
            return None
        kept = self._measure([last_traceback, error])
        return records.Leftover(
            "traceback",
            error=type(error).__name__,
            bytes=kept.bytes,
            models=kept.models,
            site=self._recorder.site(users_lines[-1]),
        )

    def _rebuilt_models(self, named_models: list[Any]) -> records.Leftover:
        """Measure the nameless models that have a twin, and so were built again.

        One that is alone of its kind may belong to a library or a traced function.
        """
        nameless = self._unreached_models
        alike = Counter(map(keras_models.architecture, named_models + nameless))
        twins = [model for model in nameless if alike[keras_models.architecture(model)] > 1]
        kept = self._weigh(twins)
        site = None
        groups = self._recorder.groups_of("variables")
        if groups:
            site = max(groups, key=lambda group: group.bytes).record.site
        return records.Leftover("models", bytes=kept.bytes, models=kept.models, site=site)

    def _measure(self, value: Any) -> _Kept:
        """Walk from a value, and add the variables of the models that it reaches: the walk skips those."""
        if id(value) in self._sizer.seen:
            return _Kept(bytes=0, models=0)
        self._sizer.seen.add(id(value))
        walked_bytes = round(self._sizer.measure(value).bytes)
        in_models = self._weigh(self._take_reached_models())
        return _Kept(walked_bytes + in_models.bytes, in_models.models)

    def _take_reached_models(self) -> list[Any]:
        """Return the models that the walk has come to since the last call."""
        seen = self._sizer.seen
        reached = [model for model in self._unreached_models if id(model) in seen]
        self._unreached_models = [model for model in self._unreached_models if id(model) not in seen]
        return reached

    def _weigh(self, models: list[Any]) -> _Kept:
        """Weigh the variables of these models. A model inside another has none left, and is not counted."""
        outermost_first = sorted(models, key=lambda model: -len(model.variables))
        sizes = [self._weigh_new_variables(model) for model in outermost_first]
        return _Kept(bytes=sum(sizes), models=sum(size > 0 for size in sizes))

    def _weigh_new_variables(self, model: Any) -> int:
        size = 0
        for variable in keras_models.variables_of(model):
            if id(variable) not in self._weighed_variables:
                self._weighed_variables.add(id(variable))
                size += keras_models.weight_bytes(variable)
        return size

    def _last_line_of(self, cell: int | None) -> Site | None:
        """Return the line that gave a cell its value, and record the cell's text."""
        inputs = self._shell.history_manager.input_hist_raw
        if cell is None or not 0 < cell < len(inputs):
            return None
        file = f"Cell [{cell}]"
        text = inputs[cell]
        self._recorder.add(records.Source(file, text))
        return Site(file, text.rstrip().count("\n") + 1)


def _all_outputs(shell: Any) -> list[_Output]:
    """Return every reference of IPython's to the value of a cell, by the best known name first."""
    history = shell.history_manager.output_hist
    outputs = [_Output(f"Out[{cell}]", cell, value) for cell, value in history.items()]
    outputs += [_Output(name, None, shell.user_ns.get(name)) for name in _LATEST_OUTPUTS]
    outputs += _numbered_outputs(shell)
    # IPython has a second reference to each, which `%reset out` leaves.
    for name, value in shell.user_ns_hidden.items():
        if _OUTPUT_NAME.fullmatch(name):
            outputs.append(_Output("get_ipython().user_ns_hidden", None, value))
    return outputs


def _numbered_outputs(shell: Any) -> list[_Output]:
    """Return the variables such as `_3`."""
    return [
        _Output(name, int(name[1:]), value)
        for name, value in list(shell.user_ns.items())
        if name.startswith("_") and name[1:].isdecimal()
    ]


def _cell_of(output: _Output, shell: Any) -> int | None:
    """Return the number of the cell that made an output. For `_`, a numbered name may tell."""
    if output.cell:
        return output.cell
    for numbered in _numbered_outputs(shell):
        if numbered.value is shell.user_ns.get(output.name):
            return numbered.cell
    return None


def _built_models() -> list[Any]:
    """Return every Keras model that has weights, unless the search would take too long."""
    classes = keras_models.model_classes()
    if not classes or gc_scan.too_many():
        return []
    models = gc_scan.objects_where(classes.__contains__)
    return [model for model in models if getattr(model, "built", False)]
