"""The devices whose memory can run out, their limits and their statistics."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from leaklab.recording.records import Device
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.core.patching import Target
from leaklab.watcher.tensorflow import objects, releases

CPU = "CPU:0"

_CONTEXT = "tensorflow.python.eager.context"
GET_MEMORY_INFO = Target(_CONTEXT, "Context.get_memory_info")
RESET_MEMORY_STATS = Target(_CONTEXT, "Context.reset_memory_stats")

_NAME = re.compile(r"(?:^|[/:_])([CG]PU)(?::(\d+))?", re.IGNORECASE)
_NAME_IN_A_MESSAGE = re.compile(r"(?: on | to |_device_)/\S*?device:([CG]PU:\d+)")
_DEFAULT_CPU_LIMIT_MEBIBYTES = 65536  # TensorFlow's own.
_MEBIBYTE = 1 << 20


def short_name(name: str) -> str | None:
    """Return `GPU:1` for any way to write that device.

    Logical CPUs share one allocator, and so one name.
    """
    match = _NAME.search(name)
    if match is None:
        return None
    if match[1].upper() == "CPU":
        return CPU
    return f"GPU:{int(match[2] or 0)}"


def named_in(message: str) -> str | None:
    """Return the device that an out-of-memory message names, if any."""
    match = _NAME_IN_A_MESSAGE.search(message)
    if match is None:
        return None
    return match[1]


def may_have_gpu() -> bool:
    """Whether this process has a GPU, or TensorFlow cannot be asked yet."""
    context = objects.context()
    if context is None:
        return True
    if not releases.has(releases.CHECKED_RUNTIME):
        return bool(context._num_gpus)
    return any(name.startswith("GPU") for name in listed(context))


def describe(context: Any) -> list[Device]:
    """Return the devices whose allocators have a limit and keep statistics."""
    return [
        Device(name, limit, takes_all_at_once(context, name), _is_async(name))
        for name, limit in limits(context).items()
    ]


def cuda_numbers(context: Any, gpus: list[str]) -> dict[str, int]:
    """Return CUDA's number for each of these GPUs. A program can hide cards, and split one into several."""
    cards = [device for device in getattr(context, "_physical_devices", None) or () if device.device_type == "GPU"]
    numbers = []
    for number, card in enumerate(cards):
        if card in context._visible_device_list:
            numbers += [number] * len(context._virtual_device_map.get(card) or [card])
    in_order = sorted(gpus, key=lambda name: int(name.rpartition(":")[2]))
    if len(numbers) == len(gpus):
        return dict(zip(in_order, numbers))
    if len(cards) <= 1:
        return dict.fromkeys(in_order, 0)
    raise Unsupported("TensorFlow does not tell which card each of its GPUs is on")


def _is_async(name: str) -> bool:
    return name != CPU and os.environ.get("TF_GPU_ALLOCATOR") == "cuda_malloc_async"


def cpu_limit() -> int | None:
    """Return the limit of the CPU's BFC pool, if the program has asked for that allocator."""
    if os.environ.get("TF_CPU_ALLOCATOR_USE_BFC", "").lower() not in ("1", "true"):
        return None
    mebibytes = os.environ.get("TF_CPU_BFC_MEM_LIMIT_IN_MB", "")
    if mebibytes.isdigit():
        return int(mebibytes) * _MEBIBYTE
    return _DEFAULT_CPU_LIMIT_MEBIBYTES * _MEBIBYTE


def listed(context: Any) -> dict[str, int]:
    """Return the memory that TensorFlow states for each of this process's own devices, by short name."""
    if not releases.has(releases.CHECKED_RUNTIME):
        raise Unsupported("it has not been checked on this version of TensorFlow")
    eager = sys.modules.get("tensorflow.python.pywrap_tfe")
    session = sys.modules.get("tensorflow.python.client.pywrap_tf_session")
    if not (eager and hasattr(eager, "TFE_ContextListDevices") and session):
        raise Unsupported("this TensorFlow does not list its devices")
    own_prefix = f"{context.host_address_space()}/"
    memory = {}
    device_list = eager.TFE_ContextListDevices(context._handle)
    try:
        for index in range(eager.TF_DeviceListCount(device_list)):
            full_name = eager.TF_DeviceListName(device_list, index)
            if full_name.startswith(own_prefix):
                name = full_name.rpartition("device:")[2]
                memory[name] = int(session.TF_DeviceListMemoryBytes(device_list, index))
    finally:
        eager.TF_DeleteDeviceList(device_list)
    return memory


def limits(context: Any) -> dict[str, int]:
    """Return what each allocator with statistics may hand out.

    TensorFlow's figure for a CPU is only nominal.
    """
    found = {name: limit for name, limit in listed(context).items() if name.startswith("GPU:")}
    limit_of_cpu = cpu_limit()
    if limit_of_cpu:
        found[CPU] = limit_of_cpu
    for name in list(found):
        try:
            read(context, name)
        except ValueError:  # An allocator without statistics, or a variable that was set too late.
            del found[name]
    return found


def takes_all_at_once(context: Any, name: str) -> bool:
    """Whether TensorFlow reserves all of a device's memory at the start."""
    if name == CPU or os.environ.get("TF_GPU_ALLOCATOR", "").startswith("cuda_malloc"):
        return False
    forced_growth = os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH", "")
    if forced_growth in ("true", "false"):
        return forced_growth == "false"
    growth_by_device = getattr(context, "_memory_growth_map", None) or {}
    return not any(growth_by_device.values())


def read(context: Any, name: str) -> tuple[int, int]:
    """Return the bytes in use now, and the most since the last `reset`, whoever made it."""
    info = sys.modules["tensorflow.python.pywrap_tfe"].TFE_GetMemoryInfo(context._handle, name)
    return info["current"], info["peak"]


def reset(context: Any, name: str) -> None:
    """Start a device's peak anew."""
    sys.modules["tensorflow.python.pywrap_tfe"].TFE_ResetMemoryStats(context._handle, name)


def a_tape_is_recording() -> bool | None:
    """Whether a tape records this thread's ops. None if TensorFlow cannot be asked."""
    if not releases.has(releases.CHECKED_RUNTIME):
        return None
    return not sys.modules["tensorflow.python.pywrap_tfe"].TFE_Py_TapeSetIsEmpty()
