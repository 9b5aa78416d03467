"""Decides what a Lab shows, and when. The Lab works the same if it is not displayed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.notebook import kernel
from leaklab.notebook.kernel_loop import KernelLoop
from leaklab.notebook.steps import Steps

if TYPE_CHECKING:
    from leaklab.notebook.panel import Panel

_STILL_DELAY_SECONDS = 1.5  # Longer than the time between the clicks of someone who steps by hand.


class LabView:
    """Keeps the panel up to date, if there is one.

    The still is the picture of verdict and chart that a saved notebook shows in the panel's place.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self.panel: Panel | None = None
        self.loop = KernelLoop()  # That of the cell which made the Lab, or displayed it last.
        self.delays_still = False  # After a click: the next may come first, and nobody sees the still.
        self._scheduled_still: object | None = None
        self._first_selected: int | None = None
        self._second_selected: int | None = None  # None follows the last step.

    def open_panel(self, panel: Panel) -> None:
        """Display the panel in the cell that is running."""
        self.loop = KernelLoop()
        self.panel = panel
        self.redraw()
        panel.display()
        self._draw_still()
        panel.warm_up()

    def close_panel(self) -> None:
        if self.panel:
            self.panel.close()

    def select(self, first: int, second: int) -> None:
        """Compare these two steps. If the second is the last, it stays the last as more are taken."""
        self._first_selected = first
        self._second_selected = second
        if second == self._steps.count:
            self._second_selected = None
        self.redraw()

    def compared_steps(self) -> tuple[int, int]:
        """Return the two steps whose difference is shown."""
        last = self._steps.count
        if self._first_selected is None:
            if last > 1:
                return 1, last  # The first step is warm-up.
            return 0, last
        first = min(self._first_selected, last)
        if self._second_selected is None:
            return first, last
        return first, min(self._second_selected, last)

    def reset(self) -> None:
        """Forget the selection and the message, and show the steps as they are now."""
        self._first_selected = None
        self._second_selected = None
        self.say("")
        self.redraw()
        self.update_still()
        self.show_at_rest()

    def redraw(self, *, charts: bool = True, panes: bool = True) -> None:
        """Draw the verdict anew, and the parts that are asked for."""
        if self.panel:
            with kernel.leaving_no_garbage():
                self.panel.show(self._diagnosis(), self.compared_steps(), charts=charts, panes=panes)

    def update_still(self) -> None:
        """Draw the still, now or once the clicks have stopped."""
        if not self.delays_still:
            self._draw_still()
            return
        this_still = object()
        self._scheduled_still = this_still

        def draw_unless_cancelled() -> None:
            if self._scheduled_still is this_still:
                self._draw_still()

        self.loop.soon(draw_unless_cancelled, _STILL_DELAY_SECONDS)

    def cancel_still(self) -> None:
        self._scheduled_still = None

    def show_progress(self, done: int, wanted: float) -> None:
        if self.panel:
            self.panel.show_progress(done, wanted)

    def show_at_rest(self) -> None:
        self.show_progress(done=0, wanted=0)

    def show_error(self, error: BaseException) -> None:
        """Show why the step after the last one failed."""
        if self.panel:
            self.panel.show_error(error, self._steps.count + 1)

    def say(self, message: str) -> None:
        if self.panel:
            self.panel.say(message)

    def _draw_still(self) -> None:
        if self.panel:
            with kernel.leaving_no_garbage():
                self.panel.show_still(self._diagnosis())

    def _diagnosis(self) -> Diagnosis | None:
        """Return None before the first step. A recording that has no steps is shown whole."""
        if self._steps.count or self._steps.total == 0:
            return self._steps.diagnosis()
        return None
