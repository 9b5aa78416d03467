"""Runs work between the kernel's messages, on the thread that runs cells.

TensorFlow keeps its scopes per thread, so a step must run there. Yet JupyterLab may deliver a click
on another thread.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import signal
import sys
import threading
from collections.abc import Callable

from leaklab.watcher.cpython.notebook_cells import shell

_LEAST_DELAY_SECONDS = 0.01  # It lets the kernel take a waiting message first, such as a click on Pause.


class KernelLoop:
    """The kernel's event loop. What its work prints goes to the cell in which it was made."""

    def __init__(self) -> None:
        try:
            self._loop: asyncio.AbstractEventLoop | None = asyncio.get_running_loop()
        except RuntimeError:
            self._loop = None
        self._context = contextvars.copy_context()
        self._request = getattr(shell(), "parent_header", None)

    @property
    def exists(self) -> bool:
        return self._loop is not None and not self._loop.is_closed()

    def soon(self, work: Callable[[], None], delay: float = _LEAST_DELAY_SECONDS) -> None:
        """Do the work after so many seconds, or at once if there is no loop. Any thread may ask."""
        if self._loop is None:
            work()
            return
        context = self._context.copy()
        self._loop.call_soon_threadsafe(self._loop.call_later, delay, self._do, work, context=context)

    def _do(self, work: Callable[[], None]) -> None:
        # Before ipykernel 7, the context is not enough to send output to the cell.
        if self._request and sys.modules["ipykernel"].version_info < (7,):
            shell().set_parent(self._request)
        _do_interruptibly(work)


def _do_interruptibly(work: Callable[[], None]) -> None:
    """Let the Interrupt button end the work. A kernel ignores it while no cell runs."""
    previous_handler = None
    if threading.current_thread() is threading.main_thread():
        previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):  # It would end the kernel's loop.
            work()
    finally:
        if previous_handler is not None:
            signal.signal(signal.SIGINT, previous_handler)
