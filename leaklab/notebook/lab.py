"""The Lab: step through a reproduction and see what grew."""

from __future__ import annotations

import contextlib
import math
import numbers
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.api.run import Run
from leaklab.model.errors import LeaklabError
from leaklab.model.result import Result
from leaklab.notebook import kernel
from leaklab.notebook.replayed_steps import ReplayedSteps
from leaklab.report import html, terminal
from leaklab.report.saving import write_text

if TYPE_CHECKING:
    from leaklab.notebook.live_steps import LiveSteps
    from leaklab.notebook.panel import Panel

_SECONDS_BETWEEN_REDRAWS, _SECONDS_BEFORE_STILL = 0.4, 1.5


class Lab:
    """Steps through a function, a dataset or other iterable, or a saved run. Every button is also a method.

    `limit` is the memory to forecast against, such as "84GB".
    """

    def __init__(self, step: Any, *, limit: int | str | None = None) -> None:
        self._steps = _steps_of(step, limit)
        self._panel: Panel | None = None
        self._loop = kernel.Loop()
        self._picked: tuple[int, int | None] | None = None
        self._journey: object | None = None  # The run or play that is under way; pausing forgets it.
        self._closed = self._clicked = False
        self._still_due: object | None = None

    @property
    def result(self) -> Result:
        """The diagnosis of the steps so far."""
        with kernel.leaving_no_trace():
            return self._current().result

    def step(self) -> None:
        """Take one step."""
        self.run(1)

    def run(self, steps: int) -> None:
        """Take so many steps, or those that the data has left. An exception is raised and the history kept."""
        if not isinstance(steps, numbers.Integral) or steps < 1:
            raise LeaklabError(f"run takes a number of steps from 1 up, and was given {steps!r}")
        self._clicked = False
        for _ in self._travel(steps):
            pass

    def play(self) -> None:
        """Keep stepping until `pause()`. It returns at once, and other cells run between the steps."""
        if not self._loop.exists:
            raise LeaklabError("play needs a running notebook; elsewhere use run(n)")
        self._in_background(math.inf)

    def pause(self) -> None:
        """Stop after the step that is running."""
        self._journey = None

    def reset(self) -> None:
        """Forget the history, and start an iterable or a replay over. What your objects hold stays."""
        self._check_open()
        self.pause()
        self._steps.reset()
        self._picked = None
        self._say("")
        self._redraw(settled=True)
        self._show_progress(0, 0)
        self._prepare()

    def select(self, first: int, second: int) -> None:
        """Show the difference between two steps."""
        first, second = sorted((first, second))
        if first < 0 or second > self._steps.count:
            raise LeaklabError(f"steps go from 0 to {self._steps.count}, so {first} to {second} cannot be compared")
        self._picked = first, None if second == self._steps.count else second  # The last step stays the last.
        self._redraw()

    def experiment(self) -> None:
        """Test the findings: weigh what each suspected holder alone keeps, trim the heap, and collect garbage."""
        self._check_open()
        self.pause()
        if not self._steps.count:
            raise LeaklabError("there is nothing to test before the first step")
        self._steps.experiment()
        self._redraw(settled=True)

    def save_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write one self-contained page. `redact` leaves out source and paths."""
        with kernel.leaving_no_trace():
            write_text(path, html.run_page(self._current(), redact=redact))

    def close(self) -> None:
        """End the recording and take the controls away. The result stays."""
        self.pause()
        self._closed = True
        self._steps.close()
        if self._panel:
            self._panel.close()

    def __str__(self) -> str:
        return terminal.run_text(self._current()) if self._steps.count else "A Lab that has taken no step yet."

    def _ipython_display_(self) -> None:
        if not kernel.has_front_end():
            print(self)
            return
        from leaklab.notebook.panel import Panel

        if self._panel:
            self._panel.close()
        self._loop = kernel.Loop()
        self._panel = Panel(self)
        self._redraw()
        self._panel.display()
        self._redraw_still()
        self._panel.warm_up()
        self._prepare()

    def _current(self) -> Diagnosis:
        return self._steps.current()

    def _prepare(self) -> None:
        """Ahead of the first click. If another watch is on, the first step says so."""
        if not self._closed:
            with contextlib.suppress(LeaklabError):
                self._steps.prepare()

    def _check_open(self) -> None:
        if self._closed:
            raise LeaklabError("this Lab is closed; make a new one")

    def _travel(self, steps: float) -> Iterator[None]:
        """Claims the Lab at once, so that a pause that comes before the first step still counts."""
        self._check_open()
        self._journey = journey = object()
        self._still_due = None
        return self._bursts(steps, journey)

    def _bursts(self, steps: float, journey: object) -> Iterator[None]:
        """Steps in bursts, with a redraw and a chance to do other work between them."""
        __tracebackhide__ = True
        done, ended = 0, None
        self._say("")
        try:
            self._show_progress(done, steps)
            while self._journey is journey:
                before = self._steps.count
                ended = self._burst(steps - done)
                done += max(self._steps.count - before, 0)
                self._show_progress(done, steps)
                if ended or done >= steps:
                    break
                self._steps.count_objects(deep=False)
                self._redraw()
                yield
            self._say(ended or "")
        except BaseException as error:
            if self._panel:
                self._panel.show_error(error, self._steps.count + 1)
            raise
        finally:
            if self._journey in (journey, None) and not self._closed:
                self._journey = None
                self._settle()

    def _burst(self, most: float) -> str | None:
        __tracebackhide__ = True
        until = time.monotonic() + _SECONDS_BETWEEN_REDRAWS
        return self._steps.advance(most, lambda: self._journey is not None and time.monotonic() < until)

    def _in_background(self, steps: float) -> None:
        self._clicked = True
        bursts = self._travel(steps)
        self._loop.soon(lambda: self._continue(bursts))

    def _continue(self, bursts: Iterator[None]) -> None:
        try:
            next(bursts)
        except StopIteration:
            return
        except BaseException:  # Even SystemExit must not reach the kernel's loop.
            if not self._panel and (shell := kernel.shell()):
                shell.showtraceback()
            return
        self._loop.soon(lambda: self._continue(bursts))

    def _settle(self) -> None:
        """The timeline comes first, since counting every object takes longer."""
        try:
            self._redraw(panes=False)
            self._steps.count_objects(deep=True)
            self._redraw(charts=False, settled=True)
        finally:
            self._show_progress(0, 0)

    def _pair(self) -> tuple[int, int]:
        first, second = self._picked or (1 if self._steps.count > 1 else 0, None)  # The first step is warm-up.
        last = self._steps.count
        return min(first, last), last if second is None else min(second, last)

    def _redraw(self, *, charts: bool = True, panes: bool = True, settled: bool = False) -> None:
        if self._panel:
            with kernel.leaving_no_trace():
                self._panel.show(self._shown(), self._pair(), charts=charts, panes=panes)
        if settled and self._clicked:  # The next click may come first, and nobody sees the still until then.
            self._still_due = due = object()
            self._loop.soon(lambda: self._redraw_still() if self._still_due is due else None, _SECONDS_BEFORE_STILL)
        elif settled:
            self._redraw_still()

    def _redraw_still(self) -> None:
        if self._panel:
            with kernel.leaving_no_trace():
                self._panel.show_still(self._shown())

    def _shown(self) -> Diagnosis | None:
        return self._current() if self._steps.count or self._steps.total == 0 else None

    def _show_progress(self, done: int, steps: float) -> None:
        if self._panel:
            self._panel.show_progress(done, steps)

    def _say(self, message: str) -> None:
        if self._panel:
            self._panel.say(message)


def _steps_of(step: Any, limit: int | str | None) -> LiveSteps | ReplayedSteps:
    if isinstance(step, (str, os.PathLike, Run)):
        return ReplayedSteps(step if isinstance(step, Run) else Run(step), limit)
    from leaklab.notebook.live_steps import LiveSteps

    return LiveSteps(step, limit)
