"""TensorFlow's queues, each recorded as a pipeline of one stage. Asking one for its size would run an op."""

from __future__ import annotations

from typing import Any

from leaklab.watcher.core.patching import Function, Patches
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.tensorflow import objects, targets

_MOST_QUEUES = 20


class Queues:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder = recorder
        self._seen: set[Site] = set()
        if recorder.is_on("queues"):
            patches.wrap(targets.NEW_QUEUE, self._wrap)

    def _wrap(self, original: Function) -> Function:
        def construct(queue: Any, /, *arguments: Any, **keywords: Any) -> None:
            original(queue, *arguments, **keywords)
            self._recorder.guard("queues", self._made, queue, arguments[0] if arguments else keywords.get("capacity"))

        return construct

    def _made(self, queue: Any, capacity: Any) -> None:
        site = user_code.caller_site()
        if site is None or site in self._seen or len(self._seen) >= _MOST_QUEUES or type(capacity) is not int:
            return
        self._seen.add(site)
        sizes = [objects.spec_bytes(*pair) for pair in zip(queue.shapes or (), queue.dtypes, strict=False)]
        stage = {
            "id": self._recorder.new_id(),
            "op": "queue",
            "site": self._recorder.site(site),
            "inputs": [],
            "element_bytes": sum(size or 0 for size in sizes) or None,
            "capacity": capacity if capacity > 0 else None,
            "on_disk": False,
            "per_step": 1,
        }
        self._recorder.write("pipeline", id=self._recorder.new_id(), site=stage["site"], stages=[stage], measured=False)
