"""Watches a call from the inside. Keras tells a callback that `fit` has returned, but never that it has raised."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Callable
from types import CodeType, FrameType

from leaklab.recording.records import Ending
from leaklab.watcher.cpython import frames
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.session.session import Session


class WatchedCall:
    """Starts the session, and stops it once `frame` has left this thread's stack.

    The frame is known by its depth and code, since a reference would keep the model alive. A retry can have the
    same, but not while `local`, an object that only this call holds, is alive.
    """

    def __init__(self, session: Session, frame: FrameType, local: object, when_over: Callable[[], None] | None) -> None:
        self._session = session
        self._when_over = when_over
        self._thread = threading.get_ident()
        self._place = _depth_and_code(frame)
        self._local = weakref.ref(local)
        self._stopping = threading.Lock()
        session.options.on_heartbeat = lambda: self._stop_if_raised(wait=False)
        session.options.on_other_session = self._stop_if_raised
        session.start()
        atexit.register(self._stop_if_raised)

    def returned(self) -> None:
        self._stop("exit", wait=True)

    def raised(self) -> None:
        self._stop("exception", wait=True)

    def _stop_if_raised(self, wait: bool = True) -> None:
        if not self._is_running():
            self._stop("exception", wait)

    def _is_running(self) -> bool:
        on_the_stack = map(_depth_and_code, frames.outward(frames.stack_of(self._thread)))
        return self._place in on_the_stack and self._local() is not None

    def _stop(self, how: Ending, wait: bool) -> None:
        """Stop the session, unless another thread has.

        The session's own thread must not wait here, since whoever is stopping the session waits for that thread.
        """
        if not self._stopping.acquire(blocking=wait):
            return
        try:
            if not self._session.stopped:
                atexit.unregister(self._stop_if_raised)
                self._session.stop(how, look=how == "exit")
                if self._when_over is not None:
                    self._when_over()
        finally:
            self._stopping.release()


def _depth_and_code(frame: Frame) -> tuple[int, CodeType]:
    return len(list(frames.outward(frame))), frame.f_code
