"""What the Lab and the magics need from the kernel that they run in. All of it works without one, too."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from leaklab.watcher.cpython import collector


def shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def has_front_end() -> bool:
    return hasattr(shell(), "kernel")


def cells_begun() -> int:
    return len(shell().history_manager.input_hist_raw) if shell() else 0


def execution() -> tuple[str, str] | None:
    """The cell that is running, by a name that outlasts its runs, and the name of this run of it."""
    request = getattr(shell(), "parent_header", None) or {}
    cell = request.get("metadata", {}).get("cellId") or request.get("content", {}).get("code")
    return (cell, request["header"]["msg_id"]) if cell else None


def interrupt() -> None:
    """As the Interrupt button does. Only a real signal ends a wait for a lock."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def leaving_no_trace() -> Iterator[None]:
    """For leaklab's own work between steps: all that it allocates is gone before the next step is measured.

    With the collector off, the cycles of a figure stay in the youngest generation and can be collected alone. A full
    collection would also free the user's garbage, and so hide a fault of that kind.
    """
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()
        if collector.is_on():  # Otherwise the user's garbage is young too, and is meant to stay.
            gc.collect(0)
        if has_front_end():
            sys.stdout.flush()  # Waits until the kernel's I/O thread has sent, and freed, the queued messages.


class Loop:
    """Runs work between the kernel's messages, on the thread that runs cells.

    TensorFlow keeps its scopes per thread, so a step must run there. Yet JupyterLab may deliver a click on another.
    """

    def __init__(self) -> None:
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        self._context = contextvars.copy_context()  # It sends what a step prints to the cell.
        self._request = getattr(shell(), "parent_header", None)

    @property
    def exists(self) -> bool:
        return self._loop is not None and not self._loop.is_closed()

    def soon(self, work: Callable[[], None], delay: float = 0.01) -> None:
        """The least delay lets the kernel take a waiting message, such as a click on Pause, first."""
        if self._loop is None:
            work()
        else:
            context = self._context.copy()
            self._loop.call_soon_threadsafe(self._loop.call_later, delay, self._do, work, context=context)

    def _do(self, work: Callable[[], None]) -> None:
        if self._request and sys.modules["ipykernel"].version_info < (7,):  # There the context is not enough.
            shell().set_parent(self._request)
        _interruptibly(work)


def _interruptibly(work: Callable[[], None]) -> None:
    """A kernel ignores its Interrupt button while no cell runs."""
    on_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler) if on_main else None
    try:
        with contextlib.suppress(KeyboardInterrupt):  # It would end the kernel's loop.
            work()
    finally:
        if previous is not None:
            signal.signal(signal.SIGINT, previous)
