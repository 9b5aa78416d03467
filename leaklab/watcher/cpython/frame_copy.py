"""What stands in for a frame of another thread."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Any, NamedTuple, Union


class FrameCopy(NamedTuple):
    """Where a frame of another thread stood. Its fields are named as a frame's are."""

    f_code: CodeType
    f_lineno: int
    f_lasti: int
    f_globals: dict[str, Any]
    f_back: FrameCopy | None
    thread: int
    depth: int  # The number of frames below it.


Frame = Union[FrameType, FrameCopy]
