"""Takes steps of a callable or an iterable, and records them."""

from __future__ import annotations

import inspect
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from leaklab.analysis.diagnosis import Diagnosis
from leaklab.api.run import Run
from leaklab.api.watching import new_session
from leaklab.model.errors import LeaklabError
from leaklab.model.units import counted
from leaklab.notebook import kernel, retained_outputs
from leaklab.notebook.cell_code import CellCode
from leaklab.watcher.probes import datasets
from leaklab.watcher.tensorflow import objects

# Objects are counted after each of the first steps, and later for at most this share of the time.
_ALWAYS_COUNTED, _CENSUS_SHARE = 40, 0.25
_END = object()


class LiveSteps:
    """The session runs only while steps do, so that nothing else in the notebook is measured."""

    total: int | None = None

    def __init__(self, step: Any, limit: int | str | None = None) -> None:
        if inspect.iscoroutinefunction(step):
            raise LeaklabError("a step cannot be an async function; give a plain function or an iterable")
        if not (callable(step) or hasattr(step, "__iter__") or hasattr(step, "__getitem__")):
            raise LeaklabError(
                f"a Lab takes a function, an iterable or a saved run, and was given a {type(step).__name__}; "
                "write Lab(step), not Lab(step())"
            )
        if callable(step):
            _check_takes_no_arguments(step)
        self._step, self._limit = step, limit
        self._begin()

    def _begin(self) -> None:
        self.count = self._searched = 0
        self._session, self._run = new_session(None, "lab", self._limit)
        self._stop: weakref.finalize | None = None
        self._iterator: Iterator[Any] | None = None
        self._next_census, self._next_trace = 0.0, 2
        self._cells: int | None = None  # While no cell begins, nothing but the steps and leaklab runs.

    def prepare(self) -> None:
        """Measure step 0, if that is where we are. Nothing that has run in the notebook so far belongs to the steps."""
        self._cells = None
        if self.count:
            return
        if self._stop:
            self.reset()
        self._session.start()
        self._stop = weakref.finalize(self, self._session.stop)
        self._session.name_steps(*_name_and_site(self._step))
        self._session.add_root(getattr(self._step, "__name__", "step").strip("<>"), self._step)
        self._session.suspend()
        self._session.snapshot()
        self._cells = kernel.cells_begun()

    def advance(self, most: float, go_on: Callable[[], bool]) -> str | None:
        """Take one step, and more while `go_on()`. If the data ends first, say so."""
        __tracebackhide__ = True
        self._resume()
        session, last = self._session, self.count + most
        try:
            while self._take_one():
                self.count += 1
                session.mark_step()
                if self.count >= last or not go_on():
                    return None
                if self._census_is_due():
                    session.suspend()
                    self.count_objects(deep=False)
                    self._resume()
                else:
                    session.investigate()
        finally:
            session.suspend()
        again = "" if isinstance(self._step, Iterator) else " The next step starts another pass."
        return f"The data ended after {counted(self.count, 'step')}.{again}"

    def count_objects(self, deep: bool) -> None:
        """A deep census also counts types and tensors, which means looking at every object."""
        if not self.count or not (deep or self._census_is_due()):
            return
        start = time.monotonic()
        traces_next = self.count >= self._next_trace  # tracemalloc slows a step, so it sees ever fewer of them.
        self._session.snapshot(deep or self.count == 1, traces_next)
        if deep and self._searched != (cells := kernel.cells_begun()):
            self._searched = cells
            retained_outputs.record(self._session.recorder)
        self._session.count_background_work()
        if traces_next:
            self._next_trace = 3 * self.count
        if not deep:
            self._next_census = start + (time.monotonic() - start) / _CENSUS_SHARE

    def experiment(self) -> None:
        self._session.run_experiments()

    def current(self) -> Diagnosis:
        """Read anew and not kept, since a census would find the growing copy."""
        if not self.count:
            raise LeaklabError("this Lab has taken no step yet; call step() or run(n) first")
        return Run(self._run.path, self._limit)._current()

    def reset(self) -> None:
        self._end()
        self._begin()

    def close(self) -> None:
        self._end()
        self._step = None

    def _end(self) -> None:
        if self._stop:
            self._stop()
        self._iterator = None

    def _resume(self) -> None:
        alone = self._cells == kernel.cells_begun()
        if not (self._stop and (alone or self.count)):
            self.prepare()
        self._session.resume(alone)
        self._cells = kernel.cells_begun()

    def _census_is_due(self) -> bool:
        return self.count <= _ALWAYS_COUNTED or time.monotonic() >= self._next_census

    def _take_one(self) -> bool:
        __tracebackhide__ = True
        generates = inspect.isgeneratorfunction(self._step)
        if callable(self._step) and not generates:
            self._step()
            return True
        if self._iterator is None:
            self._iterator = self._step() if generates else iter(self._step)
            self._session.add_root("iterator", self._iterator)
            if type(self._iterator) is objects.iterator_type():
                datasets.OF_LABS.add(self._iterator)
        iterator: Any = self._iterator
        if next(iterator, _END) is _END:
            self._iterator = None
            self._session.add_root("iterator", None)
        return self._iterator is not None


def _check_takes_no_arguments(step: Callable[..., object]) -> None:
    try:
        signature = inspect.signature(step, follow_wrapped=False)
    except (TypeError, ValueError):  # Some built-in functions do not tell.
        return
    try:
        signature.bind()
    except TypeError as error:
        raise LeaklabError(f"a Lab calls its step with no arguments ({error}); write Lab(lambda: step(x))") from None


def _name_and_site(step: Any) -> tuple[str, tuple[str, int] | None]:
    if isinstance(step, CellCode):
        return step.name, step.site
    if code := getattr(step, "__code__", None) or getattr(step, "gi_code", None):
        return f"{code.co_name.strip('<>')}()", (code.co_filename, code.co_firstlineno)
    return (f"{getattr(step, '__name__', type(step).__name__)}()" if callable(step) else "the data"), None
