"""Opens, steps and closes windows: a few steps that are watched closely. At most one is open at a time."""

from __future__ import annotations

import threading
from typing import Any, Callable

from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.heap.census import CensusTaker
from leaklab.watcher.probes.live_bytes import LiveBytes
from leaklab.watcher.session.allocation_window import AllocationWindow
from leaklab.watcher.session.line_window import LineWindow
from leaklab.watcher.session.native_stacks import NativeStacks
from leaklab.watcher.steps.clocks import LiveClock

# What a line window may cost: a share of the run so far, between two bounds in seconds.
_LINE_WINDOW_SHARE = 0.005
_SHORTEST_LINE_WINDOW = 0.25
_LONGEST_LINE_WINDOW = 60.0
_ALLOCATION_WINDOW_SECONDS = 0.15  # tracemalloc slows a step several times over.
_MOST_SECONDS_OFF_ITS_CLOCK = 2.0  # Past this cost, a window may end at another clock's step: its own may have stopped.
_REQUESTS_WITH_SUSPECTS = 3  # Finding them takes a walk of the heap, anew for each request.


class Windows:
    """Keeps the open window, and records it when it closes."""

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes, census: CensusTaker) -> None:
        self.native = NativeStacks(recorder, live_bytes)  # Its windows have a schedule and an allowance of their own.
        self._recorder = recorder
        self._live_bytes = live_bytes
        self._census = census
        self.suspects: list[str] = []  # The paths of the containers whose lengths a line window follows.
        self.wants_allocations = False  # An allocation window is to open after the next pause.
        self.line_windows_tried = 0
        self.seconds_spent = 0.0  # By the windows that have closed.
        self._window: LineWindow | AllocationWindow | None = None
        self._clock: LiveClock | None = None  # The one whose steps the window counts.
        self._count = 0  # That clock's count when the window was last told of a step.

    @property
    def is_open(self) -> bool:
        return self._window is not None or self.native.is_open

    @property
    def follows_requests(self) -> bool:
        """Whether a line window is open that has to go along with each request, to whichever thread takes it."""
        return self._window_of_requests() is not None

    def open_line_window(self, clock: LiveClock) -> None:
        self.line_windows_tried += 1
        seconds = _LINE_WINDOW_SHARE * self._recorder.now()
        seconds = max(_SHORTEST_LINE_WINDOW, min(seconds, _LONGEST_LINE_WINDOW))

        def make() -> LineWindow:
            return LineWindow(self._recorder, self._live_bytes, self._find_suspects(clock), seconds)

        self._open_where_it_steps("line windows", clock, make)

    def open_allocation_window(self, clock: LiveClock) -> None:
        def make() -> AllocationWindow:
            return AllocationWindow(self._recorder, _ALLOCATION_WINDOW_SECONDS, is_serving=clock.kind == "request")

        self._open_where_it_steps("tracemalloc", clock, make)

    def stepped(self, clock: LiveClock) -> None:
        """Tell the open window of a tick, and close it if it has seen enough."""
        if self.native.is_open:
            self.native.stepped(clock)
        window = self._window
        if window is None:
            return
        steps = 0
        if clock is self._clock:
            steps = clock.count - self._count
            self._count = clock.count
        has_seen_enough = self._recorder.guard("line windows", window.stepped, steps)
        is_done = has_seen_enough or has_seen_enough is None  # None: it has failed.
        # A window that waits costs nothing, and the request that it waits for may never come.
        is_forsaken = not steps and isinstance(window, LineWindow) and window.waits_for_a_request
        if is_forsaken or (is_done and (steps or window.cost > _MOST_SECONDS_OFF_ITS_CLOCK)):
            self.close()

    def close(self) -> None:
        """End the open window, and record it if it has seen a step."""
        self.native.close()
        window, self._window = self._window, None
        if window is None:
            return
        self.seconds_spent += window.cost
        record = self._recorder.guard("line windows", window.finish)
        window.cancel()
        if record is not None and record.steps:
            self._recorder.add(record)

    def cancel(self) -> None:
        """Stop the open window's line hook or tracemalloc, and record nothing."""
        self.native.forget()
        if self._window is not None:
            self._window.cancel()

    def pause(self) -> None:
        """Have a line window wait. tracemalloc cannot, so its window ends, or starts later if it has seen no step."""
        if isinstance(self._window, LineWindow):
            self._window.pause()
        elif self._window is not None:
            self.wants_allocations = not self._window.steps
            self.close()

    def resume(self, clock: LiveClock) -> None:
        """Go on with the line window that waited, or open the allocation window that is wanted."""
        if isinstance(self._window, LineWindow):
            if not self._window.resume(self._find_suspects(clock)):
                self.close()
        elif self.wants_allocations:
            self.wants_allocations = False
            self.open_allocation_window(clock)

    def move_here(self) -> None:
        """Have the line window of a server trace this thread, on which a request is about to run."""
        window = self._window_of_requests()
        if window is None or self._clock is None:
            return
        suspects = {}
        if window.steps < _REQUESTS_WITH_SUSPECTS:
            suspects = self._find_suspects(self._clock)
        if not window.move_here(suspects):
            self.close()

    def let_wait(self) -> None:
        """Have the line window of a server trace nothing, and hold nothing, until it is moved."""
        window = self._window_of_requests()
        if window is not None:
            window.leave()

    def _window_of_requests(self) -> LineWindow | None:
        window = self._window
        if isinstance(window, LineWindow) and self._clock is not None and self._clock.kind == "request":
            return window
        return None

    def _find_suspects(self, clock: LiveClock) -> dict[str, Any]:
        return self._census.find(clock.thread, self.suspects)

    def _open_where_it_steps(
        self, probe: ProbeName, clock: LiveClock, make: Callable[[], LineWindow | AllocationWindow]
    ) -> None:
        # A plain loop on another thread than the main one is counted by the background thread, and gets no window.
        if threading.get_ident() == clock.thread:
            self._recorder.guard(probe, lambda: self._open(clock, make()))

    def _open(self, clock: LiveClock, window: LineWindow | AllocationWindow) -> None:
        if self._window is None and not self._recorder.closed and window.start():
            self._window = window
            self._clock = clock
            self._count = clock.count
        else:
            window.cancel()  # A line window and its hook are a cycle, which would keep the suspects until a collection.
