"""The devices whose memory can run out, their limits and their statistics."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from leaklab.watcher.core.patching import Target
from leaklab.watcher.tensorflow import Unsupported

CPU = "CPU:0"

_CONTEXT = "tensorflow.python.eager.context"
GET_MEMORY_INFO = Target(_CONTEXT, "Context.get_memory_info")
RESET_MEMORY_STATS = Target(_CONTEXT, "Context.reset_memory_stats")

_NAME = re.compile(r"(?:^|[/:_])([CG]PU)(?::(\d+))?", re.IGNORECASE)
_DEFAULT_CPU_LIMIT_MB = 65536


def short_name(name: str) -> str | None:
    """`GPU:1` for any way to write it. Logical CPUs share one allocator."""
    match = _NAME.search(name)
    if match is None:
        return None
    return CPU if match[1].upper() == "CPU" else f"GPU:{int(match[2] or 0)}"


def cpu_limit() -> int | None:
    """The limit of the CPU's BFC pool, if the program has asked for that allocator."""
    if os.environ.get("TF_CPU_ALLOCATOR_USE_BFC", "").lower() not in ("1", "true"):
        return None
    megabytes = os.environ.get("TF_CPU_BFC_MEM_LIMIT_IN_MB", "")
    return (int(megabytes) if megabytes.isdigit() else _DEFAULT_CPU_LIMIT_MB) << 20


def listed(context: Any) -> dict[str, int]:
    """The type, number and stated memory of this process's own devices."""
    eager = sys.modules.get("tensorflow.python.pywrap_tfe")
    session = sys.modules.get("tensorflow.python.client.pywrap_tf_session")
    if not (eager and hasattr(eager, "TFE_ContextListDevices") and session):
        raise Unsupported("this TensorFlow does not list its devices")
    own = context.host_address_space()
    found = eager.TFE_ContextListDevices(context._handle)
    try:
        names = {eager.TF_DeviceListName(found, index): index for index in range(eager.TF_DeviceListCount(found))}
        return {
            name.rpartition("device:")[2]: int(session.TF_DeviceListMemoryBytes(found, index))
            for name, index in names.items()
            if name.startswith(f"{own}/")
        }
    finally:
        eager.TF_DeleteDeviceList(found)


def limits(context: Any) -> dict[str, int]:
    """What each allocator with statistics may hand out. The figure that TensorFlow states for a CPU is nominal."""
    found = {name: limit for name, limit in listed(context).items() if name.startswith("GPU:")}
    if limit := cpu_limit():
        found[CPU] = limit
    for name in list(found):
        try:
            read(context, name)
        except ValueError:  # An allocator without statistics, or a variable that was set too late.
            del found[name]
    return found


def takes_all_at_once(context: Any, name: str) -> bool:
    forced = os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH", "")
    if name == CPU or forced == "true" or os.environ.get("TF_GPU_ALLOCATOR", "").startswith("cuda_malloc"):
        return False
    return forced == "false" or not any((getattr(context, "_memory_growth_map", None) or {}).values())


def read(context: Any, name: str) -> tuple[int, int]:
    """Bytes in use now, and the most since the last `reset`, whoever made it."""
    info = sys.modules["tensorflow.python.pywrap_tfe"].TFE_GetMemoryInfo(context._handle, name)
    return info["current"], info["peak"]


def reset(context: Any, name: str) -> None:
    sys.modules["tensorflow.python.pywrap_tfe"].TFE_ResetMemoryStats(context._handle, name)


def a_tape_is_recording() -> bool:
    return not sys.modules["tensorflow.python.pywrap_tfe"].TFE_Py_TapeSetIsEmpty()
