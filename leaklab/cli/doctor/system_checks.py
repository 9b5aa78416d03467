"""Tries what the probes need of the system, for `leaklab doctor`."""

from __future__ import annotations

import importlib.util
import os
import sys

from leaklab.cli.doctor.ability import Ability, missing, present
from leaklab.model.units import size
from leaklab.system import cgroups, limits, malloc, process_memory, switches


def of_the_process() -> list[Ability]:
    return [_resident_memory(), _heap(), _oom_kills(), _proof_of_a_holder(), _stuck_gil()]


def of_the_extras() -> list[Ability]:
    return [_native_stacks(), _lab_widget(), _gpu_neighbours()]


def _resident_memory() -> Ability:
    name = "resident memory"
    resident = process_memory.ResidentMemory()
    only_rises = resident.only_rises
    resident.close()
    if only_rises:
        consequence = "its peak so far stands in, and child processes are not seen."
        return missing(name, consequence, "Mount /proc.")
    limit = size(limits.tightest(limits.limits_of(os.getpid(), os.environ)))
    return present(name, f"with forecasts against {limit}, unless --limit gives another size")


def _heap() -> Ability:
    name = "used and free heap"
    allocator = malloc.in_charge()
    if allocator:
        how = f"from {allocator.name}, which tells a leak from free memory that it keeps"
        return present(name, how)
    return missing(
        name,
        "resident memory stands in, so free memory that the allocator keeps can look like a leak.",
        "It needs Linux with glibc's malloc, tcmalloc or jemalloc.",
    )


def _oom_kills() -> Ability:
    name = "OOM kills"
    if cgroups.oom_counter(os.getpid()):
        return present(name, "from the cgroup's counter")
    return missing(
        name,
        "a kill is reported, but not whether it was for memory.",
        "It needs a Linux cgroup with the memory controller.",
    )


def _proof_of_a_holder() -> Ability:
    name = "proof of a holder"
    if switches.python_is_known():
        return present(name, "by counting the references to what it keeps")
    return missing(
        name,
        "this has not been checked on this Python, and neither has the search for garbage in cycles.",
        "Use CPython 3.10 to 3.13, with the GIL.",
    )


def _stuck_gil() -> Ability:
    name = "stacks under a stuck GIL"
    if sys.platform == "linux":
        return present(name, "by a signal")
    return missing(name, "such a stall is reported without its line.", "It needs Linux.")


def _native_stacks() -> Ability:
    name = "native stacks"
    consequence = "a leak in C or C++ gets no library or function, and its line is often only possible."
    if sys.platform != "linux":
        return missing(name, consequence, "They need Linux.")
    if importlib.util.find_spec("memray"):
        return present(name, "memray is installed")
    return missing(name, consequence, 'In the clone, run: pip install ".[native]"')


def _lab_widget() -> Ability:
    name = "the Lab widget"
    if importlib.util.find_spec("ipywidgets"):
        return present(name, "ipywidgets is installed")
    advice = 'In the clone, run: pip install ".[jupyter]"'
    return missing(name, "ipywidgets is not installed.", advice)


def _gpu_neighbours() -> Ability:
    name = "other processes on a GPU"
    try:
        import pynvml
    except ImportError:
        advice = 'In the clone, run: pip install ".[gpu]"'
        return missing(name, "nvidia-ml-py is not installed.", advice)
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return missing(name, f"NVIDIA's driver does not answer: {error}.")
    pynvml.nvmlShutdown()
    return present(name, "from NVIDIA's driver")
