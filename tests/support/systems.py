"""Environment variables that put a process on another system or allocator."""

import ctypes.util

import pytest

ALLOCATORS = {"tcmalloc": "tcmalloc_minimal", "jemalloc": "jemalloc"}


def variables(name):
    if name == "glibc":
        return {}
    if name not in ALLOCATORS:
        return {"SIMULATED_SYSTEM": name}
    library = ctypes.util.find_library(ALLOCATORS[name])
    if library is None:
        pytest.skip(f"{name} is not installed")
    return {"LD_PRELOAD": library}
