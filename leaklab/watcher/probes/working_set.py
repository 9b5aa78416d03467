"""The live bytes inside a step.

After one step's peak, resident memory may stay up. Only live bytes show whether every step needs as much.
"""

from __future__ import annotations

from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.in_step_peaks import InStepPeaks
from leaklab.watcher.probes.live_bytes import LiveBytes


class WorkingSet(Probe):
    """Keeps the highest live bytes since the last sample, once a peak within a step has been recorded."""

    name = "working set"
    poll_seconds = 0.06
    poll_share = 0.005

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes, peaks: InStepPeaks) -> None:
        super().__init__(recorder)
        self._live_bytes = live_bytes
        self._peaks = peaks
        self.highest = 0  # The sampler takes it, and sets it back.

    def poll(self) -> None:
        if self._peaks.recorded and not self._live_bytes.is_slow:
            self.highest = max(self.highest, self._live_bytes.live())
