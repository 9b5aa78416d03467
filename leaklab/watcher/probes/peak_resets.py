"""Lets leaklab reset an allocator's peak at each step, while the program still sees the peak that it would have seen.

The two wrappers stay for good once a peak has been reset: TensorFlow has no way to put a peak back.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from leaklab.watcher.tensorflow import Unsupported, devices

# By device: the highest peak that leaklab has cleared since the program last reset the statistics itself.
_owed: dict[str | None, int] = {}
_wrapped = False

before_program_resets: Callable[[], object] | None = None


def take(context: Any, name: str) -> tuple[int, int]:
    """Bytes in use, and the peak since the last `take`. Call it between ops: a peak during the call would be lost."""
    if not _wrapped:
        _wrap()
    current, peak = devices.read(context, name)
    if peak > current:
        _owed[name] = max(_owed.get(name, 0), peak)
        devices.reset(context, name)
    return current, peak


def _wrap() -> None:
    global _wrapped
    getter, resetter = devices.GET_MEMORY_INFO.find(), devices.RESET_MEMORY_STATS.find()
    if getter is None or resetter is None:
        raise Unsupported("this TensorFlow does not have the function that it wraps")
    get, reset = getattr(*getter), getattr(*resetter)

    @functools.wraps(get)
    def get_memory_info(self: Any, dev: str) -> dict[str, int]:
        info: dict[str, int] = get(self, dev)
        return {**info, "peak": max(info["peak"], _owed.get(devices.short_name(dev), 0))}

    @functools.wraps(reset)
    def reset_memory_stats(self: Any, dev: str) -> None:
        if before_program_resets is not None:
            before_program_resets()
        reset(self, dev)
        _owed.pop(devices.short_name(dev), None)

    for (owner, name), wrapper in ((getter, get_memory_info), (resetter, reset_memory_stats)):
        vars(wrapper)["autograph_info__"] = None
        setattr(owner, name, wrapper)
    _wrapped = True
