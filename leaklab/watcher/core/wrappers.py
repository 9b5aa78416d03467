"""Makes the wrappers through which probes see the program's calls. All that a probe does in one is guarded."""

from __future__ import annotations

from typing import Any, Callable, Dict, Tuple

from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.patching import Function, RunGuarded, Wrap

Look = Callable[[Any], object]
LookWithArguments = Callable[[Any, Tuple[Any, ...], Dict[str, Any]], object]


def guarded(
    guard: RunGuarded,
    probe: ProbeName,
    before: Look | None = None,
    after: Look | None = None,
    after_with_arguments: LookWithArguments | None = None,
) -> Wrap:
    """Return what wraps a method, so that a probe sees its object before the call or once it has returned.

    `after_with_arguments` also gets the other arguments and the keywords. None of them can change the call.
    """

    def wrap(original: Function) -> Function:
        def method(__object: Any, *arguments: Any, **keywords: Any) -> Any:  # A name that no keyword has.
            if before is not None:
                guard(probe, before, __object)
            result = original(__object, *arguments, **keywords)
            if after is not None:
                guard(probe, after, __object)
            if after_with_arguments is not None:
                guard(probe, after_with_arguments, __object, arguments, keywords)
            return result

        return method

    return wrap
