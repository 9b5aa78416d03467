"""Gradient tapes, by the line that entered them."""

from __future__ import annotations

from typing import Any

from leaklab.recording import records
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import objects, targets

_MOST_CHECKED = 200  # The newest tapes of a line, which keeps a sample cheap. Earlier samples saw the others.


class Tapes(Probe):
    """Counts the eager tapes that still hold what they recorded."""

    name = "tapes"

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.TAPE_ENTER, after=self._entered)

    def sample(self, sample: records.Sample) -> None:
        for group in self._recorder.groups_of("tapes"):
            for tape in group.members()[-_MOST_CHECKED:]:
                if not objects.tape_is_recording(tape):
                    group.forget(id(tape))

    def _entered(self, tape: Any) -> None:
        if objects.building_graph():
            return
        persistent = objects.tape_is_persistent(tape)
        group = self._recorder.groups.at(user_code.caller_site(), "tapes", persistent=persistent)
        if group is not None:
            group.track(tape)
