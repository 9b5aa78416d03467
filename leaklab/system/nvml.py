"""Who holds a GPU's memory, as the driver sees it. It needs the optional nvidia-ml-py."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

import psutil

from leaklab.model.units import MB
from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.tensorflow import Unsupported

PROBE = "NVML"

_MOST_OTHERS = 6
_NOTICEABLE = 100 * MB


class Neighbours:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._nvml: Any = None
        self._written: dict[str, Record] = {}

    def look(self, gpus: list[str]) -> None:
        """Record the cards behind TensorFlow's devices, when their use has changed."""
        if not gpus:
            return
        nvml = self._started()
        cards = [self._card(index) for index in range(nvml.nvmlDeviceGetCount())]
        cards = _visible(cards)
        cards = [card for card in cards if card["own"] is not None] or cards
        for position, card in enumerate(cards):
            # NVML does not know TensorFlow's numbers, so they are given only where the order settles them.
            card["devices"] = gpus if len(cards) == 1 else [gpus[position]] if len(cards) == len(gpus) else []
            earlier = self._written.get(card["id"])
            if earlier is None or abs(card["used"] - earlier["used"]) > _NOTICEABLE:
                self._written[card["id"]] = card
                self._recorder.write("card", **{key: value for key, value in card.items() if key != "uuid"})

    def _started(self) -> Any:
        if self._nvml is None:
            try:
                nvml = importlib.import_module("pynvml")
            except ImportError:
                raise Unsupported("install nvidia-ml-py to see other processes on the card") from None
            try:
                nvml.nvmlInit()
            except nvml.NVMLError as error:
                raise Unsupported(f"the driver does not answer: {error}") from None
            self._nvml = nvml
        return self._nvml

    def _card(self, index: int) -> Record:
        nvml = self._nvml
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
        held: dict[int, int | None] = {}
        for query in (nvml.nvmlDeviceGetGraphicsRunningProcesses, nvml.nvmlDeviceGetComputeRunningProcesses):
            with contextlib.suppress(nvml.NVMLError):  # Windows and MIG do not tell.
                held.update({process.pid: process.usedGpuMemory for process in query(handle)})
        own = held.pop(os.getpid(), None)
        largest = sorted(held.items(), key=lambda item: -(item[1] or 0))[:_MOST_OTHERS]
        return {
            "id": str(index),
            "uuid": _text(nvml.nvmlDeviceGetUUID(handle)),
            "name": _text(nvml.nvmlDeviceGetName(handle)),
            "total": int(memory.total),
            "used": int(memory.used),
            "own": own,
            # In a container the driver gives the host's process ids, so one of these may be this very process.
            "others": [{"pid": pid, "name": _name_of(pid), "bytes": size} for pid, size in largest if own is not None],
        }


def _visible(cards: list[Record]) -> list[Record]:
    wanted = [word.strip() for word in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if word.strip()]
    return [card for word in wanted for card in cards if word == card["id"] or card["uuid"].startswith(word)] or cards


def _name_of(pid: int) -> str | None:
    try:
        return psutil.Process(pid).name()
    except psutil.Error:
        return None


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
