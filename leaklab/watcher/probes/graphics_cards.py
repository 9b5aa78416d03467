"""The cards behind TensorFlow's GPUs, and the other processes that use them."""

from __future__ import annotations

from leaklab.system import nvml
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.device_usage import DeviceUsage
from leaklab.watcher.tensorflow import devices, objects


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
        gpus = self._device_usage.gpus
        if not gpus:
            return
        for card in self._cards.changed(devices.cuda_numbers(objects.context(), gpus)):
            self._recorder.add(card)
        for name, why in self._cards.unread.items():
            self._recorder.note("unread card", f"Other processes on the card of {name} were not seen: {why}.")
