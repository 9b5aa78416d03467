"""What `--steps` counts, and how it ends a program."""

from __future__ import annotations

import contextlib
import sys
import threading

from leaklab.watcher.cpython import frames, pending_calls
from leaklab.watcher.cpython.hidden_thread import HiddenThread
from leaklab.watcher.steps.clocks import Clocks, LiveClock

_FLUSH_SECONDS = 1.0  # A stuck thread may hold a stream's lock for ever.
_UNSURE_STEPS_SECONDS = 1.0  # A loop that is over sooner may be the loading that comes before training.


class StepsDone(SystemExit):
    """Unwinds the program, so that its `finally` blocks run, once `--steps` have been seen."""


def has_made(wanted: int, clock: LiveClock, clocks: Clocks) -> bool:
    """Tell whether the leading clock has made so many steps. If not, it is due again by the time that it has."""
    if _is_the_validation_of_a_fit(clock, clocks):
        return False
    may_be_loading = not is_surely_steps(clock) and clock.last - clock.first < _UNSURE_STEPS_SECONDS
    if clock.count < wanted or may_be_loading:
        clock.due_count = min(clock.due_count, max(wanted, clock.count + 1))
        return False
    return True


def is_surely_steps(clock: LiveClock) -> bool:
    return clock.phase == "train" or clock.kind in ("marked", "request")


def unwind() -> None:
    """Raise `StepsDone` here, and on the main thread."""
    if threading.get_ident() != frames.main_thread_id():
        pending_calls.on_main_thread(_raise)
    _raise()


def flush_streams() -> None:
    """Write out what the program has printed, since the parent may have to kill this process."""

    def flush() -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()

    HiddenThread(flush).join(_FLUSH_SECONDS)


def _raise() -> None:
    raise StepsDone


def _is_the_validation_of_a_fit(clock: LiveClock, clocks: Clocks) -> bool:
    """Tell whether a clock leads only while a fit validates. The fit's own steps are the ones to count."""
    return any(
        other.rank > clock.rank and other.phase == "train" and other.site == clock.site for other in clocks.all()
    )
