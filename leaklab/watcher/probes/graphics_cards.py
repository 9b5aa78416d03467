"""The cards behind TensorFlow's GPUs, and the other processes that use them."""

from __future__ import annotations

from leaklab.system import nvml
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.device_usage import DeviceUsage


class GraphicsCards(Probe):
    """Records a card as the driver sees it, whenever its use has changed."""

    name = "NVML"
    poll_seconds = 1.0
    poll_share = 0.001

    def __init__(self, recorder: Recorder, device_usage: DeviceUsage) -> None:
        super().__init__(recorder)
        self._device_usage = device_usage
        self._cards = nvml.Cards()

    def poll(self) -> None:
        for card in self._cards.changed(self._device_usage.gpus):
            self._recorder.add(card)
