"""The line that made each dataset. It outlives a session, since a notebook builds in one cell and watches another."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable, NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.wrappers import guarded
from leaklab.watcher.cpython import interrupts, user_code
from leaklab.watcher.tensorflow import pipelines, targets
from leaklab.watcher.tensorflow.running_stages import BUFFERING


class TracedBuffer(NamedTuple):
    """A buffering stage that a traced function makes. It is no input of the interleave that opens it."""

    op: str
    site: Site | None


_lines: weakref.WeakKeyDictionary[Any, Site | None] = weakref.WeakKeyDictionary()  # By dataset.
_traced_buffers: weakref.WeakKeyDictionary[Any, list[TracedBuffer]] = weakref.WeakKeyDictionary()  # By graph.


def install(patches: Patches) -> None:
    """Note the line of every dataset that is made while the patches are applied."""
    patches.wrap(targets.NEW_DATASET, guarded(_ignoring_failure, "dataset lines", after=_note_the_line))


@functools.lru_cache(maxsize=None)  # It is done once.
def remember_lines() -> None:
    """From now on, note the line of every new dataset, whether or not anything is being watched."""
    patches = Patches(_ignoring_failure)
    install(patches)
    patches.apply()


def line_of(dataset: Any) -> Site | None:
    return _lines.get(dataset)


def buffer_opened_by(dataset: Any) -> TracedBuffer | None:
    """Return the stage that is likely to hold most, among those in the datasets that this one opens."""
    graph = pipelines.graph_of_opener(dataset)
    if graph is None or graph not in _traced_buffers:
        return None
    return min(_traced_buffers[graph], key=lambda buffer: BUFFERING.index(buffer.op))


def _ignoring_failure(_probe: str, call: Callable[..., object], *arguments: Any) -> None:
    """Stand in for a guard. No session may be there to tell of a failure, and the stage merely lacks its line."""
    try:
        call(*arguments)
    except Exception as error:
        interrupts.raise_if_the_programs(error)


def _note_the_line(dataset: Any) -> None:
    its_hash: object = type(dataset).__hash__
    if its_hash is not object.__hash__:  # As a key, it would run the program's code.
        return
    site = user_code.caller_site()
    _lines[dataset] = site
    op = pipelines.operation(dataset)
    if op not in BUFFERING:
        return
    graph = pipelines.current_graph()
    if graph is not None:
        _traced_buffers.setdefault(graph, []).append(TracedBuffer(op, site))
