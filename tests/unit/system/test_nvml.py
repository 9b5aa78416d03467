"""Which cards are reported, from a stand-in for the driver."""

import os
import sys
from types import SimpleNamespace

import pytest

from leaklab.model.units import GB, MB
from leaklab.recording.records import Neighbour
from leaklab.system.nvml import Cards
from leaklab.system.unsupported import Unsupported

NO_SUCH_PID = 2**30


@pytest.fixture
def held(monkeypatch):
    """For each of three cards, the bytes that each process holds on it."""
    held = [{}, {}, {}]
    driver = SimpleNamespace(
        NVMLError=OSError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: len(held),
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetName=lambda card: b"card",
        nvmlDeviceGetUUID=lambda card: f"GPU-{card}abc",
        nvmlDeviceGetMemoryInfo=lambda card: SimpleNamespace(total=16 * GB, used=sum(held[card].values())),
        nvmlDeviceGetGraphicsRunningProcesses=lambda card: [],
        nvmlDeviceGetComputeRunningProcesses=lambda card: [
            SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in held[card].items()
        ],
    )
    monkeypatch.setitem(sys.modules, "pynvml", driver)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return held


def test_the_card_that_this_process_uses_is_found_with_its_neighbours(held):
    held[0][NO_SUCH_PID] = 9 * GB
    held[1].update({os.getpid(): GB, NO_SUCH_PID: 5 * GB})
    (card,) = Cards().changed(["GPU:0"])

    assert (card.id, card.name, card.own, card.devices) == ("1", "card", GB, ["GPU:0"])
    assert card.others == [Neighbour(NO_SUCH_PID, None, 5 * GB)]


def test_cards_get_their_devices_in_the_order_in_which_they_are_visible(held, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2, GPU-0")
    cards = Cards().changed(["GPU:0", "GPU:1"])

    assert [(card.id, card.devices) for card in cards] == [("2", ["GPU:0"]), ("0", ["GPU:1"])]


def test_a_card_is_reported_again_once_small_changes_have_added_up(held):
    cards, reported = Cards(), []
    for megabytes in (1000, 1060, 1120, 1180):
        held[0][os.getpid()] = megabytes * MB
        reported += [card.used // MB for card in cards.changed(["GPU:0"])]

    assert reported == [1000, 1120]


def test_in_a_container_no_process_is_called_another(held, monkeypatch):
    held[2][NO_SUCH_PID] = GB  # The driver knows this process by an id of the host's.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-2a")
    (card,) = Cards().changed(["GPU:0"])

    assert (card.id, card.devices, card.own, card.others) == ("2", ["GPU:0"], None, [])


def test_without_nvml_the_probe_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynvml", None)

    with pytest.raises(Unsupported, match="nvidia-ml-py"):
        Cards().changed(["GPU:0"])
