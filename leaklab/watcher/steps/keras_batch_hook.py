"""Counts the batches of those loops of Keras 2 that tell all their events through one method."""

from __future__ import annotations

from sys import _getframe
from typing import Any, Mapping

from leaklab.recording.records import Phase
from leaklab.watcher.core.patching import Function, Wrap

_PHASE_BY_MODE: dict[str, Phase] = {"train": "train", "test": "eval", "predict": "predict"}
# These pass their call on to that method, and have been counted already.
_COUNTED_CALLERS = {f"on_{mode}_batch_end" for mode in _PHASE_BY_MODE}


def counting_ends(counting: Mapping[Phase, Wrap]) -> Wrap:
    """Return what wraps `_call_batch_hook`, given what wraps each phase's `on_*_batch_end`."""

    def wrap(original: Function) -> Function:
        ends = {mode: counting[phase](_end_of(mode, original)) for mode, phase in _PHASE_BY_MODE.items()}

        def call_batch_hook(callbacks: Any, mode: str, hook: str, *arguments: Any, **keywords: Any) -> Any:
            if hook != "end" or mode not in ends or _getframe(1).f_code.co_name in _COUNTED_CALLERS:
                return original(callbacks, mode, hook, *arguments, **keywords)
            return ends[mode](callbacks, *arguments, **keywords)

        return call_batch_hook

    return wrap


def _end_of(mode: str, call_batch_hook: Function) -> Function:
    """Return a function that is called as `on_*_batch_end` is."""

    def end(callbacks: Any, *arguments: Any, **keywords: Any) -> Any:
        return call_batch_hook(callbacks, mode, "end", *arguments, **keywords)

    return end
