"""Lets leaklab reset an allocator's peak at each step, while the program still sees the peak that it would have seen.

The two wrappers stay for good once a peak has been reset: TensorFlow has no way to put a peak back.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.patching import Function, hide_from_autograph
from leaklab.watcher.tensorflow import devices

# By device: the highest peak that leaklab has cleared since the program last reset the statistics itself.
_cleared_peaks: dict[str | None, int] = {}
_are_wrapped = False
_before_the_program_resets: Callable[[], object] | None = None


def take(context: Any, name: str, before_the_program_resets: Callable[[], object]) -> tuple[int, int]:
    """Return a device's bytes in use, and its peak since the last `take`.

    Call it between ops: a peak during the call would be lost. So would one that the program resets, and the last
    argument is called before it does.
    """
    global _before_the_program_resets
    if not _are_wrapped:
        _wrap_tensorflows_functions()
    current, peak = devices.read(context, name)
    if peak > current:
        _cleared_peaks[name] = max(_cleared_peaks.get(name, 0), peak)
        devices.reset(context, name)
    _before_the_program_resets = before_the_program_resets
    return current, peak


def _wrap_tensorflows_functions() -> None:
    global _are_wrapped
    getter = devices.GET_MEMORY_INFO.find()
    resetter = devices.RESET_MEMORY_STATS.find()
    if getter is None or resetter is None:
        raise Unsupported("this TensorFlow does not have the function that it wraps")
    setattr(*getter, _with_cleared_peaks(getattr(*getter)))
    setattr(*resetter, _forgetting_cleared_peaks(getattr(*resetter)))
    _are_wrapped = True


def _with_cleared_peaks(original: Function) -> Function:
    @functools.wraps(original)
    def get_memory_info(self: Any, dev: str) -> dict[str, int]:
        info: dict[str, int] = original(self, dev)
        cleared = _cleared_peaks.get(devices.short_name(dev), 0)
        return {**info, "peak": max(info["peak"], cleared)}

    hide_from_autograph(get_memory_info)
    return get_memory_info


def _forgetting_cleared_peaks(original: Function) -> Function:
    @functools.wraps(original)
    def reset_memory_stats(self: Any, dev: str) -> None:
        if _before_the_program_resets is not None:
            _before_the_program_resets()
        original(self, dev)
        _cleared_peaks.pop(devices.short_name(dev), None)

    hide_from_autograph(reset_memory_stats)
    return reset_memory_stats
