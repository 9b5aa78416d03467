"""Random ops that run eagerly under a global seed. Each gets a seed, and so a cached kernel, of its own."""

from __future__ import annotations

from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.cpython import user_code
from leaklab.watcher.tensorflow import targets


class SeededOps(Probe):
    """Counts the seeds that each line draws."""

    name = "seeded ops"

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.OPERATION_SEED, after=self._drew_a_seed)

    def _drew_a_seed(self, _context: object) -> None:
        group = self._recorder.groups.at(user_code.caller_site(), "seeds")
        if group is not None:
            group.count()
