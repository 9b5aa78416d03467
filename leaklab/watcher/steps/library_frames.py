"""Finds the frames of a library that may hold the job's loop, as those of an installed trainer do."""

from __future__ import annotations

from types import CodeType

from leaklab.watcher.cpython import frames, installed, user_code
from leaklab.watcher.cpython.frames import Frame

_LASTING_SECONDS = 0.5  # A shorter call is not worth the parsing of its file.
_MOST_FRAMES = 4  # The outermost. Steps are made by an outer loop.


class LibraryFrames:
    """Knows since when each function of a library has been on each thread's stack."""

    def __init__(self) -> None:
        self._since: dict[int, dict[CodeType, float]] = {}  # By thread.

    def lasting(self, thread: int, top: Frame | None, now: float) -> list[Frame]:
        """Return those that the user's code has called and that have stayed for a while, outermost first."""
        called = _called_by_the_user(top)[:_MOST_FRAMES]
        earlier = self._since.pop(thread, {})
        since = {frame.f_code: earlier.get(frame.f_code, now) for frame in called}
        if since:
            self._since[thread] = since
        return [frame for frame in called if now - since[frame.f_code] >= _LASTING_SECONDS]


def _called_by_the_user(top: Frame | None) -> list[Frame]:
    called = []
    has_begun = False
    for frame in reversed(list(frames.outward(top))):
        file = frame.f_code.co_filename
        if user_code.USER_FILES[file]:
            has_begun = True
        elif has_begun and file.startswith("<frozen importlib"):
            break
        elif has_begun and installed.is_a_librarys(file):
            called.append(frame)
    return called
