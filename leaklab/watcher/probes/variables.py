"""TensorFlow's variables, by the line that made them."""

from __future__ import annotations

from typing import Any

from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import objects, targets


class Variables(Probe):
    """Counts the eager variables that are alive, and their bytes."""

    name = "variables"

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.NEW_VARIABLE + targets.RESTORED_VARIABLE, after=self._made)

    def _made(self, variable: Any) -> None:
        if objects.building_graph():
            return
        group = self._recorder.groups.at(user_code.caller_site(), "variables")
        if group is not None:
            group.track(variable, objects.variable_bytes(variable))
