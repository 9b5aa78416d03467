"""A few steps looked at through tracemalloc, which is borrowed only from a program that cannot be using it."""

from __future__ import annotations

import _tracemalloc  # Not `tracemalloc`: that the program imports it is the sign to give it back.
import sys
import threading
from collections import Counter
from time import perf_counter
from typing import Any, Iterable

from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, pending_calls, user_code, versions
from leaklab.watcher.tensorflow import objects

_FRAMES_KEPT = 6  # For each block. Enough to get from inside a library to the user's line.
_MOST_BOOKKEEPING = 4 * MB  # With more, listing the blocks would pause the program for too long.
_SLOWDOWN = 0.8  # The share of the time that tracemalloc takes while it is on.
_ENOUGH_STEPS = 12
_MOST_LINES = 10  # Those with most bytes are recorded.

_is_borrowed = False


def give_back() -> None:
    """Stop tracemalloc, if it was leaklab that started it."""
    global _is_borrowed
    if _is_borrowed:
        _is_borrowed = False
        _tracemalloc.stop()


def other_threads_run_user_code() -> bool:
    stacks = frames.stacks()
    return any(user_code.user_stack(top, 1) for thread, top in stacks.items() if thread != threading.get_ident())


class AllocationWindow:
    """Finds the lines that made the Python objects and arrays that are still there a few steps later."""

    def __init__(self, recorder: Recorder, seconds: float, is_serving: bool = False) -> None:
        self._recorder = recorder
        self._seconds = seconds
        self._is_serving = is_serving
        self.steps = 0
        self._began = perf_counter()
        self._thread: int | None = None  # The one that started tracemalloc, until it is told to stop.

    @property
    def cost(self) -> float:
        """The seconds that the window has cost the program so far."""
        return _SLOWDOWN * (perf_counter() - self._began)

    def start(self) -> bool:
        """Begin, on the thread that steps. Return False, with a note, if tracemalloc cannot be borrowed."""
        global _is_borrowed
        reason = self._reason_not_to_start()
        if reason is not None:
            self._recorder.note("tracemalloc", f"Allocation lines were not traced: {reason}.")
            return False
        self._thread = threading.get_ident()
        _is_borrowed = True
        _tracemalloc.start(_FRAMES_KEPT)
        return True

    def stepped(self, steps: int) -> bool:
        """Count steps that have ended. Return True if the window should close."""
        self.steps += steps
        return self.steps >= _ENOUGH_STEPS or self.cost > self._seconds

    def cancel(self) -> None:
        """Stop tracemalloc. If the main thread started it, that thread does, since it may be allocating now."""
        thread, self._thread = self._thread, None
        if thread is None:
            return
        if thread != threading.get_ident() and thread == threading.main_thread().ident:
            pending_calls.on_main_thread(give_back)
        else:
            give_back()

    def finish(self) -> records.Window:
        """Stop, and return what was seen."""
        blocks: Iterable[tuple[Any, ...]] = ()
        if _is_borrowed and _tracemalloc.get_tracemalloc_memory() < _MOST_BOOKKEEPING:
            blocks = _tracemalloc._get_traces()
        self.cancel()
        sizes: Counter[Site] = Counter()
        counts: Counter[Site] = Counter()
        for _domain, size, stack, *_ in blocks:
            line = _users_line(stack)
            if line is not None:
                sizes[line] += size
                counts[line] += 1
        largest = sizes.most_common(_MOST_LINES)
        allocations = [records.Allocation(self._recorder.site(line), size, counts[line]) for line, size in largest]
        return records.Window(self.steps, growth=sum(sizes.values()), allocations=allocations)

    def _reason_not_to_start(self) -> str | None:
        if "tracemalloc" in sys.modules or _tracemalloc.is_tracing():
            return "the program may use tracemalloc itself"
        if not versions.TRACEMALLOC_STOPS_SAFELY and self._others_may_allocate():
            return "this Python cannot stop tracemalloc safely beside other threads"
        return None

    def _others_may_allocate(self) -> bool:
        if self._is_serving and threading.active_count() > 1:  # A server starts its threads from no line of the user's.
            return True
        has_started_a_thread = bool(self._recorder.groups_of("threads"))  # It may start the next at any moment.
        return has_started_a_thread or objects.calls_back_into_python() or other_threads_run_user_code()


def _users_line(stack: Iterable[tuple[str, int]]) -> Site | None:
    """Return the user's innermost line in a block's stack, unless leaklab made the block."""
    for file, line in stack:
        if user_code.is_ours(file):
            return None
        if user_code.USER_FILES[file]:
            return Site(file, line)
    return None
