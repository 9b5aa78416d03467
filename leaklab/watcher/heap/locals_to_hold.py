"""Which local variables a census may hold while it walks.

Another thread goes on meanwhile, and what it drops must end at once: a temporary folder, or an object that writes its
file as it goes. Such things are small, and a census has no use for small ones.
"""

from __future__ import annotations

import gc
import time
from typing import Any

from leaklab.watcher.cpython import frame_locals
from leaklab.watcher.cpython.frames import Frame, FrameCopy
from leaklab.watcher.heap import object_types

_FEW_OBJECTS, _FEW_ITEMS, _FEW_BYTES = 100, 12, 8_000
_BULKY_KINDS = {"array", "tensor", "model", "memo", *object_types.SEALED}


def locals_to_hold(frame: Frame) -> dict[str, Any]:
    if not isinstance(frame, FrameCopy):
        return frame_locals.locals_of(frame)
    time.sleep(0)  # A fresh turn with the GIL, which lasts far longer than the small ones are held.
    known = object_types.Kinds()
    return {name: value for name, value in frame_locals.locals_of(frame).items() if _is_bulky(value, known)}


def _is_bulky(value: Any, known: object_types.Kinds) -> bool:
    reached = [value]
    for thing in reached:
        kind = known[type(thing)]
        if kind in _BULKY_KINDS or len(reached) > _FEW_OBJECTS:
            return True
        if kind == "container" and object_types.length_of(thing) > _FEW_ITEMS:
            return True
        if type(thing) in (str, bytes, bytearray) and len(thing) > _FEW_BYTES:
            return True
        if kind in ("container", "instance", "thread"):
            reached += gc.get_referents(thing)
    return False
