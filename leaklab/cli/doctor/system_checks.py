"""Tries what the probes need of the system, for `leaklab doctor`."""

from __future__ import annotations

import importlib.util
import os
import sys
from dataclasses import dataclass

from leaklab.model.units import size
from leaklab.system import environment, malloc, process_memory, switches


@dataclass
class Ability:
    name: str
    available: bool
    detail: str = ""  # How it is measured, or what stands in for it.
    advice: str = ""  # How to see more.


def either(name: str, available: object, how: str, otherwise: str, advice: str = "") -> Ability:
    return Ability(name, True, how) if available else Ability(name, False, otherwise, advice)


def of_the_process() -> list[Ability]:
    pid, resident, allocator = os.getpid(), process_memory.ResidentMemory(), malloc.in_charge()
    blind = resident.only_rises
    resident.close()
    return [
        either(
            "resident memory",
            not blind,
            f"with forecasts against {size(environment.memory_limit(pid))}, unless --limit gives another size",
            "its peak so far stands in, and child processes are not seen.",
            "Mount /proc.",
        ),
        either(
            "used and free heap",
            allocator,
            f"from {allocator and allocator.name}, which tells a leak from free memory that it keeps",
            "resident memory stands in, so free memory that the allocator keeps can look like a leak.",
            "It needs Linux with glibc's malloc, tcmalloc or jemalloc.",
        ),
        either(
            "OOM kills",
            environment.oom_counter(pid),
            "from the cgroup's counter",
            "a kill is reported, but not whether it was for memory.",
            "It needs a Linux cgroup with the memory controller.",
        ),
        either(
            "proof of a holder",
            switches.python_is_known(),
            "by counting the references to what it keeps",
            "this Python has not been checked, so leaklab keeps to its safe level.",
            "Use CPython 3.10 to 3.13, with the GIL.",
        ),
        either(
            "stacks under a stuck GIL",
            sys.platform == "linux",
            "by a signal",
            "such a stall is reported without its line.",
            "It needs Linux.",
        ),
    ]


def of_the_extras() -> list[Ability]:
    return [
        either(
            "the Lab widget",
            importlib.util.find_spec("ipywidgets"),
            "ipywidgets is installed",
            "ipywidgets is not installed.",
            'In the clone, run: pip install ".[jupyter]"',
        ),
        _gpu_neighbours(),
    ]


def _gpu_neighbours() -> Ability:
    name = "other processes on a GPU"
    try:
        import pynvml
    except ImportError:
        return Ability(name, False, "nvidia-ml-py is not installed.", 'In the clone, run: pip install ".[gpu]"')
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return Ability(name, False, f"NVIDIA's driver does not answer: {error}.")
    pynvml.nvmlShutdown()
    return Ability(name, True, "from NVIDIA's driver")
