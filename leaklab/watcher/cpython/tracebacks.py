"""Makes the traceback of a watched program read as it would without leaklab."""

from __future__ import annotations

from types import FrameType, TracebackType

from leaklab.watcher.cpython import user_code


def remove_our_frames(error: BaseException) -> None:
    """Take leaklab's frames out of the tracebacks of an error and of those that led to it."""
    waiting: list[BaseException | None] = [error]
    seen = set()
    while waiting:
        current = waiting.pop()
        if current is None or id(current) in seen:
            continue
        seen.add(id(current))
        current.__traceback__ = _without_our_frames(current.__traceback__)
        waiting += [current.__cause__, current.__context__]


def _without_our_frames(entry: TracebackType | None) -> TracebackType | None:
    kept = []
    while entry is not None:
        if not user_code.is_ours(entry.tb_frame.f_code.co_filename):
            kept.append(entry)
        entry = entry.tb_next
    if kept and _started_leaklab(kept[0].tb_frame):
        del kept[0]
    rebuilt = None
    for entry in reversed(kept):
        rebuilt = TracebackType(rebuilt, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return rebuilt


def _started_leaklab(frame: FrameType) -> bool:
    """Whether this is the frame of the `python -c` with which the job begins."""
    return frame.f_back is None and frame.f_code.co_filename == "<string>"
