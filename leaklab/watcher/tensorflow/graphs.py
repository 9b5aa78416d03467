"""TF1 graphs and what a session is asked to run."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from leaklab.model.site import Site
from leaklab.watcher.cpython.user_code import USER_FILES
from leaklab.watcher.tensorflow import objects

# These bound the time that one call of `Session.run` is held up.
_MOST_FETCHES = 200
_MOST_FEEDS = 8
_MOST_ANCESTORS = 60
_MOST_CONTROL_INPUTS = 20  # Of one op.
_MOST_INPUTS = 4  # Of one op.

_MOST_REMEMBERED = 1000  # Ops. A program may add a new one to its graph at every step.

_waits_for_an_update: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def trains(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether this call of `Session.run` fetches an optimizer's update, or something that waits for one."""
    if len(_waits_for_an_update) > _MOST_REMEMBERED:
        _waits_for_an_update.clear()
    if arguments:
        fetches = arguments[0]
    else:
        fetches = keywords.get("fetches")
    for fetch in itertools.islice(_flat(fetches), _MOST_FETCHES):
        operation = getattr(fetch, "op", fetch)
        if not hasattr(type(operation), "control_inputs"):
            continue
        if operation not in _waits_for_an_update:
            _waits_for_an_update[operation] = _follows_an_update(operation)
        if _waits_for_an_update[operation]:
            return True
    return False


def _flat(fetches: Any) -> Iterator[Any]:
    """Yield each single fetch.

    `nest.flatten` sorts keys, and a MonitoredSession keys its fetches by hook.
    """
    if isinstance(fetches, Mapping):
        for part in fetches.values():
            yield from _flat(part)
    elif isinstance(fetches, (list, tuple)):
        for part in fetches:
            yield from _flat(part)
    else:
        yield fetches


def _follows_an_update(operation: Any) -> bool:
    """Whether an optimizer's update is among an op's nearest ancestors.

    The update may stand behind an input: the step counter adds a constant that waits for it.
    Behind many groups it is out of reach, so the op that `apply_gradients` has listed in the graph counts too.
    """
    listed = operation.graph.get_collection("train_op")[-_MOST_FETCHES:]
    updates = {getattr(update, "op", update) for update in listed}
    queue = [operation]
    seen = {operation}
    for op in itertools.islice(queue, _MOST_ANCESTORS):
        if "Apply" in op.type or op in updates:
            return True
        ancestors = list(op.control_inputs[:_MOST_CONTROL_INPUTS])
        ancestors += [tensor.op for tensor in op.inputs[:_MOST_INPUTS]]
        queue += [ancestor for ancestor in ancestors if ancestor not in seen]
        seen.update(ancestors)
    return False


def reads_the_global_step(arguments: tuple[Any, ...]) -> bool:
    """Whether this call of `Session.run` fetches only the global step, as an Estimator's hooks do between steps."""
    if not arguments:
        return False
    name = getattr(arguments[0], "name", None)
    return isinstance(name, str) and name.startswith(("global_step:", "global_step/"))


def feeds(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the first values that this call of `Session.run` feeds, by the names of their placeholders."""
    if len(arguments) > 1:
        feed_dict = arguments[1]
    else:
        feed_dict = keywords.get("feed_dict")
    if not feed_dict:
        return {}
    entries = list(feed_dict.items())[:_MOST_FEEDS]
    return {_placeholder_name(key): value for key, value in entries}


def _placeholder_name(key: Any) -> str:
    name = str(getattr(key, "name", key))
    if name.endswith(":0"):
        return name[: -len(":0")]
    return name


def is_for_a_session(graph: Any) -> bool:
    """Whether it is a plain graph. Those of functions and of Keras's layers are of subclasses."""
    return type(graph).__name__ == "Graph"


def variable_bytes(graph: Any) -> int:
    """Return the bytes of a graph's variables, the optimizer's included."""
    return sum(objects.variable_bytes(variable) for variable in graph.get_collection("variables"))


def operation_count(graph: Any) -> int:
    return int(graph.version)


def operations_since(graph: Any, count: int) -> list[Any]:
    """Return the ops that were added since the graph had `count`, in the order of their making.

    Ids can have gaps, so this errs toward the newest.
    """
    added = operation_count(graph) - count
    if added <= 0:
        return []
    return list(graph.get_operations()[-added:])


def operation_site(operation: Any) -> Site | None:
    """Return the user's innermost line on the stack that made an op."""
    for frame in reversed(list(operation.traceback or ())):
        site = _site_of(frame)
        if USER_FILES[site.file]:
            return site
    return None


def _site_of(frame: Any) -> Site:
    if type(frame) is tuple:  # As in TensorFlow 1.15.
        return Site(frame[0], frame[1])
    return Site(frame.filename, frame.lineno)


def constant_bytes(operation: Any) -> int:
    """Return the bytes that an op embeds in its graph, if it is a constant."""
    if operation.type != "Const":
        return 0
    output = operation.outputs[0]
    elements = output.shape.num_elements() or 0
    return int(elements * output.dtype.size)
