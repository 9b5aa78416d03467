"""Who holds a GPU's memory, as the driver sees it. It needs the optional nvidia-ml-py."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

from leaklab.model.units import MB
from leaklab.recording.records import Card, Neighbour
from leaklab.system.probe_names import ProbeName
from leaklab.system.unsupported import Unsupported

PROBE: ProbeName = "NVML"

_MOST_NEIGHBOURS = 6  # The largest are named.
_NOTICEABLE_BYTES = 100 * MB  # A smaller change in a card's use is not worth a record.


class Cards:
    """Reads the cards behind TensorFlow's devices. NVML is started at the first reading."""

    def __init__(self) -> None:
        self._nvml: Any = None
        self._used_when_reported: dict[str, int] = {}  # By card.

    def changed(self, gpus: list[str]) -> list[Card]:
        """Return the cards of these devices whose use has changed since they were last returned."""
        if not gpus:
            return []
        changed = []
        for card in self._cards_of(gpus):
            earlier = self._used_when_reported.get(card.id)
            if earlier is None or abs(card.used - earlier) > _NOTICEABLE_BYTES:
                self._used_when_reported[card.id] = card.used
                changed.append(card)
        return changed

    def _cards_of(self, gpus: list[str]) -> list[Card]:
        if self._nvml is None:
            self._nvml = _start_nvml()
        cards = _visible([_read_card(self._nvml, index) for index in range(self._nvml.nvmlDeviceGetCount())])
        cards = [card for card in cards if card.own is not None] or cards
        # NVML does not know TensorFlow's numbers, so they are given only where the order settles them.
        if len(cards) == 1:
            cards[0].devices = gpus
        elif len(cards) == len(gpus):
            for card, gpu in zip(cards, gpus):
                card.devices = [gpu]
        return cards


def _start_nvml() -> Any:
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        raise Unsupported("install nvidia-ml-py to see other processes on the card") from None
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        raise Unsupported(f"the driver does not answer: {error}") from None
    return nvml


def _read_card(nvml: Any, index: int) -> tuple[str, Card]:
    """Return a card's UUID, which is never recorded, and its state."""
    handle = nvml.nvmlDeviceGetHandleByIndex(index)
    memory = nvml.nvmlDeviceGetMemoryInfo(handle)
    held = _bytes_by_process(nvml, handle)
    card = Card(
        id=str(index),
        name=_text(nvml.nvmlDeviceGetName(handle)),
        total=int(memory.total),
        used=int(memory.used),
        own=held.pop(os.getpid(), None),
    )
    # In a container the driver gives the host's process ids, so one of the others may be this one.
    if card.own is not None:
        largest = sorted(held.items(), key=lambda item: -(item[1] or 0))[:_MOST_NEIGHBOURS]
        card.others = [Neighbour(pid, _name_of(pid), size) for pid, size in largest]
    return _text(nvml.nvmlDeviceGetUUID(handle)), card


def _bytes_by_process(nvml: Any, handle: Any) -> dict[int, int | None]:
    held: dict[int, int | None] = {}
    for query in (nvml.nvmlDeviceGetGraphicsRunningProcesses, nvml.nvmlDeviceGetComputeRunningProcesses):
        with contextlib.suppress(nvml.NVMLError):  # Windows and MIG do not tell.
            held.update({process.pid: process.usedGpuMemory for process in query(handle)})
    return held


def _visible(cards: list[tuple[str, Card]]) -> list[Card]:
    """Return the cards that CUDA_VISIBLE_DEVICES names, in its order. If it names none, return all."""
    visible = []
    for word in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","):
        wanted = word.strip()
        if wanted:
            visible += [card for uuid, card in cards if card.id == wanted or uuid.startswith(wanted)]
    return visible or [card for _, card in cards]


def _name_of(pid: int) -> str | None:
    try:
        import psutil
    except ImportError:
        return None
    try:
        return psutil.Process(pid).name()
    except psutil.Error:
        return None


def _text(value: str | bytes) -> str:
    """Decode a name, which older bindings return as bytes."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value
