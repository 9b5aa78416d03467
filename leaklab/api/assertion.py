"""`leaklab.assert_no_leak()`, for test suites."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from numbers import Integral

from leaklab.api.run import Run
from leaklab.api.watching import new_session
from leaklab.model.errors import LeaklabError
from leaklab.watcher.cpython import collector, user_code

_PASSING_VERDICTS = ("steady", "bounded", "spike")


def assert_no_leak(step: Callable[[], object], *, steps: int = 200, warm_up: int = 5) -> Run:
    """Call `step` again and again, and fail if it leaks or if too little was seen to tell.

    The returned run's `result.floor_bytes_per_step` is the smallest leak that would have been caught.
    """
    __tracebackhide__ = True
    _check_arguments(step, steps, warm_up)
    collector.collect_earlier_garbage()
    name = getattr(step, "__name__", "step").strip("<>")
    session, run = new_session()
    session.options.experiments_at_end = True  # They tell a leak from garbage that was about to go.
    session.add_root(name, step)
    session.start()
    try:
        session.name_steps(name, user_code.caller_site())
        for _ in range(warm_up):
            step()
        for _ in range(steps):
            step()
            session.mark_step()
    except BaseException as error:
        session.stop("exception", type(error).__name__, look=False)
        raise
    session.stop()
    if run.result.verdict not in _PASSING_VERDICTS:
        raise AssertionError(str(run))
    return run


def _check_arguments(step: object, steps: object, warm_up: object) -> None:
    __tracebackhide__ = True
    if not callable(step):
        raise LeaklabError(
            f"assert_no_leak needs a function to call, and got {type(step).__name__}: pass step, not step()"
        )
    if _runs_nothing_when_called(step):  # The assertion would pass with nothing run.
        raise LeaklabError("calling a generator or async function runs none of it; wrap it in a function that does")
    _check_count("steps", steps, least=1)
    _check_count("warm_up", warm_up, least=0)


def _runs_nothing_when_called(step: object) -> bool:
    return inspect.iscoroutinefunction(step) or inspect.isgeneratorfunction(step) or inspect.isasyncgenfunction(step)


def _check_count(name: str, count: object, least: int) -> None:
    __tracebackhide__ = True
    if not isinstance(count, Integral) or int(count) < least:
        raise LeaklabError(f"assert_no_leak needs a whole number of {least} or more as {name}, not {count!r}")
