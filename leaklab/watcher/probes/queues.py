"""TensorFlow's queues. Only their capacity is known: asking one for its size would run an op."""

from __future__ import annotations

from typing import Any

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import objects, targets

_MOST_QUEUES = 20  # Keeps the recording small.


class Queues(Probe):
    """Records the first queue of each line as a pipeline of one stage."""

    name = records.OwnName("queues")
    switch = "pipelines"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._lines_seen: set[Site] = set()

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.NEW_QUEUE, after_with_arguments=self._made)

    def _made(self, queue: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        capacity = keywords.get("capacity")
        if arguments:
            capacity = arguments[0]
        site = user_code.caller_site()
        if site is None or type(capacity) is not int:
            return
        if site in self._lines_seen or len(self._lines_seen) >= _MOST_QUEUES:
            return
        self._lines_seen.add(site)
        stage = records.Stage(
            id=self._recorder.new_id(),
            op="queue",
            site=self._recorder.site(site),
            element_bytes=_element_bytes(queue),
        )
        if capacity > 0:
            stage.capacity = capacity
        self._recorder.add(records.Pipeline(self._recorder.new_id(), stage.site, [stage], measured=False))


def _element_bytes(queue: Any) -> int | None:
    """Add up the components whose shapes are known. Return None if there are none."""
    components = zip(queue.shapes or (), queue.dtypes)
    return sum(objects.spec_bytes(shape, dtype) or 0 for shape, dtype in components) or None
