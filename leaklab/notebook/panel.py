"""The Lab's widgets. It uses only what ipywidgets 7.7 and 8 share."""

from __future__ import annotations

import base64
import itertools
import math
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.model.errors import LeaklabError
from leaklab.notebook import kernel, tracebacks
from leaklab.report import lab as view

try:
    import ipywidgets as widgets
    from IPython.display import display, update_display
except ImportError:
    raise LeaklabError("the Lab's controls need ipywidgets: pip install ipywidgets, then restart the kernel") from None

if TYPE_CHECKING:
    from leaklab.notebook.lab import Lab

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Panel:
    """Two outputs: the widget, and a still of verdict and chart that the widget hides for as long as it runs."""

    # ipywidgets keeps every widget until it is closed, and through it the Lab, the step and the model.
    _open: ClassVar[list[Panel]] = []

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._name = f"leaklab-{uuid.uuid4().hex}"
        self._execution = kernel.execution()
        self._pair = (0, 0)
        self._close_earlier_runs_of_cell()

        self._count = widgets.BoundedIntText(20, min=1, max=10**9, layout={"width": "5.5em"})
        self._step = self._button("Step", "step-forward", lambda: lab._in_background(1), "primary")
        self._run = self._button("Run", "forward", lambda: lab._in_background(self._count.value))
        self._play = self._button("Play", "play", lab.play)
        self._pause = widgets.Button(description="Pause", icon="pause", layout={"width": "auto"})
        self._pause.on_click(lambda _: lab.pause())  # At once: the loop may be busy with steps.
        self._progress = widgets.FloatProgress(0, max=1, layout={"flex": "1 1 6em", "width": "auto"})
        self._status = widgets.Label().add_class("leaklab-status")
        self._slider = widgets.IntRangeSlider(
            value=(0, 0), max=1, description="Compare steps", continuous_update=False, layout={"width": "auto"}
        )
        self._slider.style.description_width = "initial"
        self._slider.observe(self._slid, "value")
        self._experiment = self._button("Run experiments", "flask", lab.experiment)
        self._experiment.tooltip = "Weighs each suspected holder, to see how many bytes it alone keeps"
        self._redact = widgets.Checkbox(description="redacted, for sharing", indent=False)
        self._export = self._button("Export report", "download", self._save_report)
        self._message, self._verdict, self._charts, self._panes, self._saved = (widgets.HTML() for _ in range(5))
        self._charts.add_class("leaklab-timeline")
        self._panes.add_class("leaklab-panes")

        reset = self._button("Reset", "undo", lab.reset)
        controls = [self._step, self._run, self._count, self._play, self._pause, reset, self._progress, self._status]
        self._box = widgets.VBox(
            [
                widgets.HTML(view.style(self._name), layout={"display": "none"}),
                _row(controls),
                self._message,
                self._verdict,
                self._charts,
                self._slider,
                self._panes,
                _row([self._experiment, self._export, self._redact]),
                self._saved,
            ]
        ).add_class("leaklab-lab")
        self.show_progress(0, 0)

    def display(self) -> None:
        self._open.append(self)
        model = {"version_major": 2, "version_minor": 0, "model_id": self._box.model_id}
        display({_WIDGET_VIEW: model, "text/plain": "Run this cell to get the Lab's controls."}, raw=True)
        display({"text/plain": ""}, raw=True, display_id=self._name)

    def warm_up(self) -> None:
        """Load matplotlib and its fonts now, and not during the first click."""
        with kernel.leaving_no_trace():
            view.warm_up()

    def close(self) -> None:
        if self in self._open:
            self._open.remove(self)
        self._lab.pause()
        self._lab._panel = None
        _close(self._box)
        vars(self).clear()  # Its buttons and it refer to each other, and would keep the step until a full collection.

    def show(self, run: Diagnosis | None, pair: tuple[int, int], *, charts: bool, panes: bool) -> None:
        self._pair = pair
        self._verdict.value = view.verdict(run)
        if charts:
            self._charts.value = view.timeline(run, pair)
            self._slider.max = max(self._lab._steps.count, 1)
            self._slider.value = pair
            self._slider.layout.display = None if run else "none"
        if panes:
            self._panes.value = view.panes(run, pair)

    def show_still(self, run: Diagnosis | None) -> None:
        update_display(view.still(run, self._name), raw=True, display_id=self._name)

    def show_progress(self, done: int, steps: float) -> None:
        """`steps` is 0 when the Lab is at rest."""
        count, total = self._lab._steps.count, self._lab._steps.total
        if total:
            self._progress.value = count / total
        else:
            self._progress.value = 1 if steps == math.inf else done / steps if steps else 0
        self._status.value = f"step {count:,}" + (f" of {total:,}" if total else "") + (", running" if steps else "")
        self._run.disabled = self._play.disabled = self._step.disabled = bool(steps)
        self._pause.disabled = not steps
        self._export.disabled = not count
        self._experiment.disabled = not count or total is not None or bool(steps)

    def say(self, message: str) -> None:
        self._message.value = view.message(message)

    def show_error(self, error: BaseException, step: int) -> None:
        if isinstance(error, KeyboardInterrupt):
            self.say(f"Step {step:,} was interrupted.")
        elif isinstance(error, LeaklabError):
            self.say(str(error))
        else:
            self._message.value = view.message(f"Step {step:,} failed. The history is kept.", tracebacks.text(error))

    def _button(self, label: str, icon: str, action: Callable[[], None], style: str = "") -> Any:
        button = widgets.Button(description=label, icon=icon, button_style=style, layout={"width": "auto"})
        button.on_click(lambda _: self._soon(action))
        return button

    def _soon(self, action: Callable[[], None]) -> None:
        lab = self._lab

        def act() -> None:
            if lab._panel is self:
                try:
                    action()
                except LeaklabError as error:
                    self.say(str(error))

        lab._loop.soon(act)

    def _slid(self, change: dict[str, Any]) -> None:
        if (pair := tuple(change["new"])) != self._pair and pair[1] <= self._lab._steps.count:
            self._soon(lambda: self._lab.select(*pair))

    def _save_report(self) -> None:
        names = (f"leaklab-report{f'-{number}' if number > 1 else ''}.html" for number in itertools.count(1))
        path = next(path for path in map(Path, names) if not path.exists())
        self._lab.save_html(path, redact=self._redact.value)
        # The kernel may be on another machine than the browser, so the link carries the page itself.
        self._saved.value = view.saved(path.name, base64.b64encode(path.read_bytes()).decode())

    def _close_earlier_runs_of_cell(self) -> None:
        for panel in list(self._open):
            earlier, now = panel._execution, self._execution
            if earlier and now and earlier[0] == now[0] and earlier[1] != now[1]:
                panel.close()


def _row(children: list[Any]) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def _close(widget: Any) -> None:
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if isinstance(part, widgets.Widget):
            _close(part)
    widget.close()
