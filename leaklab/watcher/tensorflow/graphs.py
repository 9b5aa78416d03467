"""TF1 graphs and what a session is asked to run."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from leaklab.watcher.cpython.user_code import USER_FILES, Site

_MOST_FETCHES, _MOST_ANCESTORS, _MOST_REMEMBERED = 200, 60, 1000

_waits_for_an_update: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def _flat(fetches: Any) -> Iterator[Any]:
    """Not `nest.flatten`: it sorts keys, and a MonitoredSession keys its fetches by hook."""
    if isinstance(fetches, (Mapping, list, tuple)):
        for part in fetches.values() if isinstance(fetches, Mapping) else fetches:
            yield from _flat(part)
    else:
        yield fetches


def trains(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether this call of `Session.run` fetches an optimizer's update, or something that waits for one."""
    if len(_waits_for_an_update) > _MOST_REMEMBERED:
        _waits_for_an_update.clear()
    for fetch in itertools.islice(_flat(arguments[0] if arguments else keywords.get("fetches")), _MOST_FETCHES):
        operation = getattr(fetch, "op", fetch)
        if hasattr(type(operation), "control_inputs"):
            if operation not in _waits_for_an_update:
                _waits_for_an_update[operation] = _follows_an_update(operation)
            if _waits_for_an_update[operation]:
                return True
    return False


def reads_the_global_step(arguments: tuple[Any, ...]) -> bool:
    """As an Estimator's hooks do between steps."""
    name = getattr(arguments[0], "name", None) if arguments else None
    return isinstance(name, str) and name.startswith(("global_step:", "global_step/"))


def _follows_an_update(operation: Any) -> bool:
    """Nearest first. The update may stand behind an input: the step counter adds a constant that waits for it."""
    queue, seen = [operation], {operation}
    for op in itertools.islice(queue, _MOST_ANCESTORS):
        if "Apply" in op.type:
            return True
        ancestors = [*op.control_inputs[:20], *(tensor.op for tensor in op.inputs[:4])]
        queue += [ancestor for ancestor in ancestors if ancestor not in seen]
        seen.update(ancestors)
    return False


def feeds(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    feed = arguments[1] if len(arguments) > 1 else keywords.get("feed_dict")
    return {str(getattr(key, "name", key)).removesuffix(":0"): value for key, value in list((feed or {}).items())[:8]}


def operation_count(graph: Any) -> int:
    return int(graph.version)


def operations_since(graph: Any, count: int) -> list[Any]:
    """In the order of their making. Ids can have gaps, so this errs toward the newest."""
    added = operation_count(graph) - count
    return list(graph.get_operations()[-added:]) if added > 0 else []


def operation_site(operation: Any) -> Site | None:
    for frame in reversed(list(operation.traceback or ())):
        if USER_FILES[frame.filename]:
            return frame.filename, frame.lineno
    return None


def constant_bytes(operation: Any) -> int:
    if operation.type != "Const":
        return 0
    output = operation.outputs[0]
    return int((output.shape.num_elements() or 0) * output.dtype.size)
