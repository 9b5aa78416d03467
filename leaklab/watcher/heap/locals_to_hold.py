"""Which local variables a census may hold while it walks.

Another thread goes on meanwhile, and what it drops must end at once: a temporary folder, or an
object that writes its file as it goes. Such things are small, and a census has no use for small
ones.
"""

from __future__ import annotations

import gc
import time
from typing import Any

from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.cpython.frames import Frame, FrameCopy
from leaklab.watcher.heap import object_types
from leaklab.watcher.tensorflow import object_kinds as kinds

# A value is small if it stays within all of these.
_FEW_OBJECTS = 100  # That it leads to.
_FEW_ITEMS = 12  # In any container among those.
_FEW_BYTES = 8_000  # In any text among those.

_BULKY_KINDS = {kinds.ARRAY, kinds.TENSOR, kinds.OTHER_TENSOR, kinds.MODEL, kinds.MEMO, *object_types.SEALED}


def locals_to_hold(frame: Frame) -> dict[str, Any]:
    """Return a frame's locals: all of this thread's, and only the bulky ones of another's."""
    if not isinstance(frame, FrameCopy):
        return frame_locals.locals_of(frame)
    time.sleep(0)  # A fresh turn with the GIL, which lasts far longer than the small ones are held.
    kind_of = object_types.KindCache()
    return {name: value for name, value in frame_locals.locals_of(frame).items() if _is_bulky(value, kind_of)}


def _is_bulky(value: Any, kind_of: object_types.KindCache) -> bool:
    """Whether a value is, or soon leads to, something that may hold much memory."""
    reached = [value]
    for thing in reached:
        kind = kind_of[type(thing)]
        if kind in _BULKY_KINDS or len(reached) > _FEW_OBJECTS:
            return True
        if kind == kinds.CONTAINER and object_types.length_of(thing) > _FEW_ITEMS:
            return True
        if type(thing) in (str, bytes, bytearray) and len(thing) > _FEW_BYTES:
            return True
        if kind in (kinds.CONTAINER, kinds.INSTANCE, kinds.THREAD):
            reached += gc.get_referents(thing)
    return False
