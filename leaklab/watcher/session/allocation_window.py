"""A few steps looked at through tracemalloc, which is borrowed only from a program that cannot be using it."""

from __future__ import annotations

import _tracemalloc  # Not `tracemalloc`: that the program imports it is the sign to give it back.
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from time import perf_counter

from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames, pending_calls, user_code
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.tensorflow import objects

# Older Pythons crash if tracemalloc stops while another thread allocates without the GIL, as NumPy does.
_STOPS_SAFELY = sys.version_info >= (3, 13, 2) or (3, 12, 9) <= sys.version_info < (3, 13)
_FRAMES_KEPT, _MOST_BOOKKEEPING_BYTES = 6, 4_000_000

_is_borrowed = False


def give_back() -> None:
    global _is_borrowed
    if _is_borrowed:
        _is_borrowed = False
        _tracemalloc.stop()


class AllocationWindow:
    """Which lines made the Python objects and arrays that are still there a few steps later."""

    def __init__(self, recorder: Recorder, seconds: float) -> None:
        self._recorder, self._seconds = recorder, seconds
        self.steps = 0
        self._began = perf_counter()
        self._thread: int | None = None  # The one that started tracemalloc, until it is told to stop.

    def start(self) -> bool:
        """On the thread that steps."""
        global _is_borrowed
        if reason := self._reason_not_to():
            self._recorder.note("tracemalloc", f"Allocation lines were not traced: {reason}.")
            return False
        self._thread, _is_borrowed = threading.get_ident(), True
        _tracemalloc.start(_FRAMES_KEPT)
        return True

    def _reason_not_to(self) -> str | None:
        if "tracemalloc" in sys.modules or _tracemalloc.is_tracing():
            return "the program may use tracemalloc itself"
        if not _STOPS_SAFELY and self._others_may_allocate():
            return "this Python cannot stop tracemalloc safely beside other threads"
        return None

    def _others_may_allocate(self) -> bool:
        """A program that has started a thread may start the next at any moment."""
        if self._recorder.groups_of("threads") or objects.calls_back_into_python():
            return True
        others = (top for thread, top in frames.stacks().items() if thread != threading.get_ident())
        return any(user_code.user_stack(top, 1) for top in others)

    @property
    def cost(self) -> float:
        return 0.8 * (perf_counter() - self._began)

    def stepped(self, steps: int) -> bool:
        self.steps += steps
        return self.steps >= 12 or self.cost > self._seconds

    def cancel(self) -> None:
        thread, self._thread = self._thread, None
        if thread is None:
            return
        if thread != threading.get_ident() and thread == threading.main_thread().ident:
            pending_calls.on_main_thread(give_back)
        else:
            give_back()

    def finish(self) -> Record:
        is_small = _is_borrowed and _tracemalloc.get_tracemalloc_memory() < _MOST_BOOKKEEPING_BYTES
        blocks = _tracemalloc._get_traces() if is_small else []
        self.cancel()
        sizes: Counter[Site] = Counter()
        counts: Counter[Site] = Counter()
        for _, size, stack, *_ in blocks:
            if made_at := _line_of_the_user(stack):
                sizes[made_at] += size
                counts[made_at] += 1
        site = self._recorder.site
        lines = [{"site": site(at), "bytes": size, "count": counts[at]} for at, size in sizes.most_common(10)]
        return {"steps": self.steps, "growth": sum(sizes.values()), "lines": [], "adds": {}, "allocations": lines}


def _line_of_the_user(stack: Sequence[Site]) -> Site | None:
    """The innermost, unless leaklab made the block."""
    for file, line in stack:
        if user_code.is_ours(file):
            return None
        if user_code.USER_FILES[file]:
            return file, line
    return None
