"""Which probes a user can switch off by name, and which of them the safe level leaves out."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterable
from typing import NamedTuple

from leaklab.model.errors import LeaklabError
from leaklab.system.probe_names import ProbeName

VARIABLE = "LEAKLAB_WITHOUT"
SAFE = "unsafe"  # In the variable, it stands for all the probes that the safe level leaves out.

# Those on which the tests of the interpreter tricks run.
_KNOWN_PYTHONS = ((3, 10), (3, 11), (3, 12), (3, 13))
# Those of old TensorFlow releases. CI runs tests/old_tensorflow on 3.7; docs/environments.md has what ran on 3.8.
_PYTHONS_THAT_TRACE_LINES = ((3, 7), (3, 8))


class Switch(NamedTuple):
    """What one name switches off."""

    parts: tuple[ProbeName, ...]  # As `Recorder.guard` knows them. A probe can also name its switch itself.
    # It uses neither settrace nor C++, and neither lists nor changes the program's objects.
    is_safe: bool = True


SWITCHES = {
    "experiments": Switch(("experiments",), is_safe=False),
    "line-tracing": Switch(("line windows", "loop tracing"), is_safe=False),
    "tracemalloc": Switch(("tracemalloc",), is_safe=False),
    "native-stacks": Switch(("native stacks",), is_safe=False),
    "locals": Switch(("local variables",)),
    "whole-heap": Switch(
        ("object types", "garbage and tensors", "live tensors", "whole heap", "earlier iterators"),
        is_safe=False,
    ),
    "tensorflow-counters": Switch(("CPU pool", "kernel cache", "oneDNN cache", "variable sizes"), is_safe=False),
    "stage-bytes": Switch(("stage bytes",), is_safe=False),
    "peak-contents": Switch(("peak contents",), is_safe=False),
    "devices": Switch(("device memory", "NVML"), is_safe=False),
    "containers": Switch(("census",)),
    "malloc": Switch(("malloc", "Python heap")),
    "shared-memory": Switch(("pinned memory", "files in tmpfs")),
    "traces": Switch(("traces",)),
    "pipelines": Switch(("pipelines", "stage bytes", "earlier iterators")),
    "tensorflow-objects": Switch(("variables", "tapes", "seeded ops", "graphs and tapes", "graph building")),
    "out-of-memory": Switch(("out-of-memory errors",)),
    "threads": Switch(("threads",)),
    "children": Switch(("child processes", "workers")),
    "loops": Switch(("hot loops", "loop tracing", "loop lengths")),
    "spikes": Switch(("surges", "working set")),
    "stalls": Switch(("stalls",)),
}

UNSAFE = frozenset(name for name, switch in SWITCHES.items() if not switch.is_safe)


def checked(names: Iterable[str]) -> frozenset[str]:
    """Return the switches that these names stand for. A name may be a list with commas."""
    chosen = {name.strip().lower() for name in ",".join(names).split(",")}
    chosen.discard("")
    if SAFE in chosen:
        chosen.remove(SAFE)
        chosen.update(UNSAFE)
    unknown = chosen - SWITCHES.keys()
    if unknown:
        raise LeaklabError(f"there is no probe {min(unknown)!r} to go without; choose from {', '.join(SWITCHES)}")
    return frozenset(chosen)


def from_the_environment() -> frozenset[str]:
    """Return the switches that the environment variable names."""
    try:
        return checked([os.environ.get(VARIABLE, "")])
    except LeaklabError as error:
        raise LeaklabError(f"{VARIABLE}: {error}") from None


def parts_of(names: Iterable[str]) -> set[ProbeName]:
    """Return the parts of probes that these switches turn off."""
    return {part for name in names for part in SWITCHES[name].parts}


def is_free_threaded() -> bool:
    return bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def python_is_known() -> bool:
    """Whether leaklab has been checked on this Python. Any other gets the safe level."""
    if sys.implementation.name != "cpython" or is_free_threaded():
        return False
    return sys.version_info[:2] in _KNOWN_PYTHONS


def unchecked_on_this_python() -> frozenset[str]:
    """Return the switches that stay off because their probes were never checked on this Python."""
    if python_is_known():
        return frozenset()
    if sys.implementation.name == "cpython" and sys.version_info[:2] in _PYTHONS_THAT_TRACE_LINES:
        return UNSAFE - {"line-tracing"}
    return UNSAFE
