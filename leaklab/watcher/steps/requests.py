"""Counts the requests of a web server as its steps."""

from __future__ import annotations

import inspect
from threading import get_ident
from typing import TYPE_CHECKING, Any, Callable

from leaklab.recording import records
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.patching import Function, Patches, Target
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.frames import main_thread_id
from leaklab.watcher.cpython.warning_frames import unseen_by_warnings
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks, LiveClock

if TYPE_CHECKING:
    from typing import Protocol

    class MovingWindow(Protocol):
        """What the hooks need of the window that watches a few steps closely."""

        @property
        def follows_requests(self) -> bool: ...

        def move_here(self) -> None: ...

        def let_wait(self) -> None: ...


# These are looked up anew for each request, so a watcher that starts after the server still sees them.
_WSGI = {
    "gunicorn": [
        Target("gunicorn.workers.sync", "SyncWorker.handle_request"),
        Target("gunicorn.workers.gthread", "ThreadWorker.handle_request"),
    ],
    "Flask": [Target("flask.app", "Flask.__call__")],
}
_ASGI = {"Starlette": [Target("starlette.applications", "Starlette.__call__")]}  # FastAPI's passes through it.
_RUN_IN_A_THREAD = [Target("anyio.to_thread", "run_sync")]  # How Starlette calls a handler that is not async.

_KEY = "requests"  # All requests are one clock, whatever their route.
_LONGEST_TRACED_SECONDS = 2.0  # A stream may never end, so a longer request loses the window to the next.

# A loop on the main thread is the job's work, and the server only beside it, if it makes so many more turns.
_TURNS_FOR_A_REQUEST = 2
_LEAST_TURNS = 8


class RequestHooks:
    """Ticks a clock as each request ends, on whichever thread that is, and takes an open window along to the next."""

    def __init__(self, recorder: Recorder, clocks: Clocks, window: MovingWindow, patches: Patches) -> None:
        self._guard = recorder.guard
        self._clocks = clocks
        self._window = window
        self._clock: LiveClock | None = None
        self._layer: str | None = None  # The first to be entered. Those inside it would count a request again.
        self._traced: object | None = None  # Stands for the request that has the window.
        self._traced_since = 0.0
        self._turn = [True]  # Whoever has popped this may sample, and move the window. Nobody waits for it.
        for layer, targets in _WSGI.items():
            patches.wrap(targets, self._counting(layer))
        for layer, targets in _ASGI.items():
            patches.wrap(targets, self._counting_async(layer))
        patches.wrap(_RUN_IN_A_THREAD, self._following_into_threads)

    def _counting(self, layer: str) -> Callable[[Function], Function]:
        def wrap(original: Function) -> Function:
            def serve(*arguments: Any, **keywords: Any) -> Any:
                request = self._guard("requests", self._begin, layer)
                try:
                    return original(*arguments, **keywords)
                finally:
                    if request is not None:
                        self._guard("requests", self._end, request)

            return serve

        return wrap

    def _counting_async(self, layer: str) -> Callable[[Function], Function]:
        def wrap(original: Function) -> Function:
            if not inspect.iscoroutinefunction(original):
                raise Unsupported(f"this {layer} is older than ASGI 3")

            async def serve(app: Any, scope: Any, receive: Any, send: Any) -> Any:
                request = None
                if _is_a_new_request(scope):
                    request = self._guard("requests", self._begin, layer)
                try:
                    return await original(app, scope, receive, send)
                finally:
                    if request is not None:
                        self._guard("requests", self._end, request)

            return serve

        return wrap

    def _following_into_threads(self, original: Function) -> Function:
        async def run_sync(func: Function, *arguments: Any, **keywords: Any) -> Any:  # Its name is anyio's.
            if self._traced is not None:
                func = self._with_the_window(func)
            return await original(func, *arguments, **keywords)

        return run_sync

    def _with_the_window(self, handler: Function) -> Function:
        @unseen_by_warnings
        def traced(*arguments: Any) -> Any:
            self._guard("requests", self._alone, self._move_the_window_here)
            try:
                return handler(*arguments)
            finally:
                self._guard("requests", self._alone, self._window.let_wait)

        return traced

    def _begin(self, layer: str) -> object | None:
        """Return what stands for a request, or None if it is not to be counted."""
        self._layer = self._layer or layer
        if layer != self._layer:
            return None
        if self._clock is None:
            self._alone(self._register)
        if self._clock is not None:
            self._clock.last = self._clocks.now()  # The wait for a request is no silence, which would lose it the lead.
        request = object()
        if self._window.follows_requests and not self._is_tracing_one():
            self._alone(self._trace, request)
        return request

    def _end(self, request: object) -> None:
        if self._clock is None:
            return
        is_due = self._clock.tick()
        if request is self._traced or (is_due and not self._is_tracing_one()):
            self._alone(self._attend, self._clock)

    def _alone(self, call: Callable[..., None], *arguments: object) -> None:
        """Make a call, unless another thread is inside such a one."""
        try:
            self._turn.pop()
        except IndexError:
            return
        try:
            call(*arguments)
        finally:
            self._turn.append(True)

    def _register(self) -> None:
        description = records.Clock(0, "request", "the server's requests", rank=ranks.REQUEST)
        self._clock = self._clock or self._clocks.register(_KEY, description)

    def _is_tracing_one(self) -> bool:
        return self._traced is not None and self._clocks.now() - self._traced_since < _LONGEST_TRACED_SECONDS

    def _trace(self, request: object) -> None:
        self._traced = request
        self._traced_since = self._clocks.now()
        self._move_the_window_here()

    def _move_the_window_here(self) -> None:
        if self._traced is not None:
            self._window.move_here()

    def _attend(self, clock: LiveClock) -> None:
        clock.thread = get_ident()
        self._traced = None
        if clock.rank > ranks.NEVER and self._is_beside_the_work(clock):
            self._clocks.rank_anew(clock, ranks.NEVER)
        self._clocks.attend(clock)
        self._window.let_wait()

    def _is_beside_the_work(self, requests: LiveClock) -> bool:
        """Whether the main thread makes steps of its own while another serves, as a trainer's status page does."""
        main = main_thread_id()
        if requests.thread == main:
            return False
        others = [clock for clock in self._clocks.all() if clock.thread == main and clock.last > requests.first]
        return any(_is_work(clock, requests) for clock in others if clock is not requests)


def _is_work(clock: LiveClock, requests: LiveClock) -> bool:
    if clock.kind != "loop":
        return clock.recurs and clock.rank > ranks.NEVER
    # A loop with no counter may only keep the program alive, and one with a turn for each request may send them.
    return not clock.description.estimated and clock.count > _TURNS_FOR_A_REQUEST * requests.count + _LEAST_TURNS


def _is_a_new_request(scope: Any) -> bool:
    """Whether an ASGI scope is a request, and no socket or start-up. An app that it has passed has left its name."""
    return type(scope) is dict and scope.get("type") == "http" and "app" not in scope
