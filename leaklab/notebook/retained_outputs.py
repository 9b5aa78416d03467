"""Measures what a notebook keeps that no variable of the user's refers to. It grows with runs of cells, not steps."""

from __future__ import annotations

import re
import sys
import threading
import traceback
from collections import Counter
from typing import Any

from leaklab.model.units import MB
from leaklab.notebook import kernel
from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan, holders, roots
from leaklab.watcher.heap.sizing import Sizer
from leaklab.watcher.tensorflow import objects

_LEAST = 16 * MB
_WALK_SECONDS = 1.0


def record(recorder: Recorder) -> None:
    if kernel.shell() is not None:
        with collector_paused():
            kept = recorder.guard("notebook", lambda: _Search(recorder, kernel.shell()).kept())
        recorder.write("leftovers", kept=kept or [])


class _Search:
    """Each part takes what the parts before it have not reached, beginning after the user's own names."""

    def __init__(self, recorder: Recorder, shell: Any) -> None:
        self._recorder, self._shell = recorder, shell
        self._sizer = Sizer(_WALK_SECONDS)
        self._models = _live_models()
        self._counted: set[int] = set()

    def kept(self) -> list[Record]:
        holders.survey([next(roots.tiers(threading.get_ident(), {}, {}, []))], self._sizer)
        if self._sizer.ran_out:  # What was not reached may have a name all the same.
            return []
        named = Counter(map(_architecture, self._models_reached()[0]))
        found = [self._outputs(), self._traceback(), self._rebuilt_models(named)]
        return [entry for entry in found if entry and entry["bytes"] >= _LEAST]

    def _outputs(self) -> Record | None:
        space = self._shell.user_ns
        numbered = {int(name[1:]): name for name in list(space) if name[:1] == "_" and name[1:].isdecimal()}
        out = self._shell.history_manager.output_hist
        hidden = [value for name, value in self._shell.user_ns_hidden.items() if re.fullmatch(r"_+|_\d+", name)]
        outputs = [
            *((f"Out[{number}]", number, value) for number, value in out.items()),
            *((name, None, space.get(name)) for name in ("_", "__", "___")),
            *((name, number, space[name]) for number, name in numbered.items()),
            # IPython has a second reference to each, which `%reset out` leaves.
            *(("get_ipython().user_ns_hidden", None, value) for value in hidden),
        ]
        sizes = [(*self._measure(value), name, number) for name, number, value in outputs]
        if not (sizes := [entry for entry in sizes if entry[0] >= MB]):
            return None
        largest, _, name, number = max(sizes, key=lambda entry: entry[0])
        return {
            "what": "outputs",
            "holder": "Out" if name.startswith("Out") else name,
            "count": len(sizes),
            "bytes": sum(entry[0] for entry in sizes),
            "models": sum(entry[1] for entry in sizes),
            "largest": [name, largest],
            "site": self._last_line_of(number or next((n for n in numbered if space[f"_{n}"] is space.get(name)), 0)),
        }

    def _traceback(self) -> Record | None:
        trace, error = getattr(sys, "last_traceback", None), getattr(sys, "last_value", None)
        own = [
            (frame, line) for frame, line in traceback.walk_tb(trace) if user_code.USER_FILES[frame.f_code.co_filename]
        ]
        if not own:
            return None
        size, models = self._measure([trace, error])
        frame, line = own[-1]
        site = self._recorder.site((frame.f_code.co_filename, line))
        return {"what": "traceback", "error": type(error).__name__, "bytes": size, "models": models, "site": site}

    def _rebuilt_models(self, named: Counter[tuple]) -> Record | None:
        """One of its kind may belong to a library or a traced function. A twin was built again."""
        alike = named + Counter(map(_architecture, self._models))
        twins = [model for model in self._models if alike[_architecture(model)] > 1]
        sizes = [self._new_bytes(model) for model in sorted(twins, key=lambda model: -len(model.variables))]
        built = max(self._recorder.groups_of("variables"), key=lambda group: group.bytes, default=None)
        site = built.record.site if built else None
        return {"what": "models", "models": sum(map(bool, sizes)), "bytes": sum(sizes), "site": site}

    def _measure(self, value: Any) -> tuple[int, int]:
        """Its bytes, and how many models it keeps. The walk does not weigh variables."""
        if id(value) in self._sizer.seen:
            return 0, 0
        self._sizer.seen.add(id(value))
        size = round(self._sizer.measure(value).bytes)
        _, weights = self._models_reached()
        return size + sum(weights), sum(map(bool, weights))

    def _models_reached(self) -> tuple[list[Any], list[int]]:
        """Those that the walk has come to since the last call, and their bytes. A model inside another has none."""
        reached = [model for model in self._models if id(model) in self._sizer.seen]
        self._models = [model for model in self._models if id(model) not in self._sizer.seen]
        return reached, [self._new_bytes(model) for model in sorted(reached, key=lambda model: -len(model.variables))]

    def _new_bytes(self, model: Any) -> int:
        slots = getattr(getattr(model, "optimizer", None), "variables", [])
        variables = [*model.variables, *(slots() if callable(slots) else slots)]
        fresh = {id(variable): variable for variable in variables if id(variable) not in self._counted}
        self._counted.update(fresh)
        return sum(objects.variable_bytes(vars(variable).get("_value", variable)) for variable in fresh.values())

    def _last_line_of(self, number: int) -> list[Any] | None:
        inputs = self._shell.history_manager.input_hist_raw
        if not 0 < number < len(inputs):
            return None
        self._recorder.write("source", file=f"Cell [{number}]", text=inputs[number])
        return [f"Cell [{number}]", inputs[number].rstrip().count("\n") + 1]


def _live_models() -> list[Any]:
    bases = [vars(sys.modules[name]).get("Model") for name in ("keras", "tf_keras") if name in sys.modules]
    classes = [base for base in bases if isinstance(base, type)]
    for cls in classes:
        classes += type.__subclasses__(cls)
    if not classes or gc_scan.too_many():
        return []
    return [model for model in gc_scan.objects_where(set(classes).__contains__) if getattr(model, "built", False)]


def _architecture(model: Any) -> tuple:
    return tuple(tuple(weight.shape) for weight in model.weights)
