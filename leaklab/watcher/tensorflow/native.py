"""Counters inside TensorFlow's C++ libraries that Python has no door to.

This is private ABI. It is used only on Linux x86-64, on the versions below, and after checking the object's vtable.
"""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from collections.abc import Callable
from typing import Any

from leaklab.watcher.tensorflow import Unsupported, objects

# Each was run, and its counters seen to move as they should. Add no version that was not.
KNOWN_VERSIONS = ("2.12", "2.13", "2.14", "2.15", "2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22")

_BFC_VTABLE = "_ZTVN3tsl12BFCAllocatorE"


class _Returned(ctypes.Structure):
    """Room for a C++ struct that is returned by value."""

    _fields_ = [("words", ctypes.c_int64 * 40)]


def _version_text() -> str:
    return getattr(sys.modules.get("tensorflow.python.framework.versions"), "__version__", "0.0")


def version() -> tuple[int, ...]:
    return tuple(int(part) for part in _version_text().split(".")[:2])


def is_known(version_text: str) -> bool:
    """A nightly build or a vendor's own may lay its objects out differently from the release of that number."""
    release, _, patch = version_text.rpartition(".")
    return release in KNOWN_VERSIONS and patch.isdecimal()


def _library(name: str) -> ctypes.CDLL:
    if sys.platform != "linux":
        raise Unsupported("it needs Linux")
    if platform.machine() != "x86_64":
        raise Unsupported("it needs x86-64")
    if not is_known(_version_text()):
        raise Unsupported("it has not been checked on this version of TensorFlow")
    folder = os.path.dirname(sys.modules["tensorflow"].__file__ or "")
    try:
        return ctypes.CDLL(os.path.join(folder, name), mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        raise Unsupported(f"this build of TensorFlow has no {name}") from None


def _function(library: ctypes.CDLL, symbol: str, returns: Any, *takes: Any) -> Any:
    if not hasattr(library, symbol):
        raise Unsupported(f"this build of TensorFlow {'.'.join(map(str, version()))} does not export its counter")
    return ctypes.CFUNCTYPE(returns, *takes)((symbol, library))


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _is_a(address: int, library: ctypes.CDLL, vtable: str) -> bool:
    try:
        return bool(address) and _word(address) == ctypes.addressof(ctypes.c_char.in_dll(library, vtable)) + 16
    except ValueError:
        return False


def cpu_pool() -> Callable[[], tuple[int, int, int]] | None:
    """A reader of (in use, peak in use, reserved) for the CPU's BFC pool, or None if tensors go straight to malloc."""
    library = _library("libtensorflow_framework.so.2")
    allocator = _function(library, "_ZN3tsl13cpu_allocatorEi", ctypes.c_size_t, ctypes.c_int)(-1)
    if _is_a(allocator, library, "_ZTVN10tensorflow15MklCPUAllocatorE"):
        allocator = _word(allocator + 8)  # oneDNN's allocator hands large tensors to a pool, its first member.
    if not _is_a(allocator, library, _BFC_VTABLE):
        return None
    get_stats = _function(library, "_ZN3tsl12BFCAllocator8GetStatsEv", _Returned, ctypes.c_size_t)
    at = _pool_field(list(get_stats(allocator).words))

    def read() -> tuple[int, int, int]:
        words = get_stats(allocator).words
        return words[1], words[2], words[at] + words[at] // 32  # A region has a handle for each 256 bytes.

    return read


def _pool_field(words: list[int]) -> int:
    """`pool_bytes` and `peak_pool_bytes` are two optionals at the end of AllocatorStats, which has grown over time."""
    for at in (12, 11):
        engaged = all(words[flag] & 0xFF == 1 for flag in (at + 1, at + 3, at + 4))
        if engaged and words[at] == words[at + 2] and words[at] >= words[1] and words[at] % 256 == 0:
            return at
    raise Unsupported("this allocator does not tell the size of its pool")


def kernel_cache() -> Callable[[], int]:
    """A reader of the number of kernels that the eager context has cached."""
    library = _library("libtensorflow_cc.so.2")
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    pointer_in = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))
    # The struct holds a std::map, which points into itself, so it must be built in place and never copied.
    symbol = "_ZN10tensorflow12EagerContext13GetCacheStatsEv"
    get_stats = _function(library, symbol, None, ctypes.c_void_p, ctypes.c_size_t)
    release = _function(library, "_ZN10tensorflow25ImmediateExecutionContext10CacheStatsD2Ev", None, ctypes.c_void_p)

    def read() -> int:
        context = objects.context()  # Looked up each time: tests replace the context.
        if context is None:
            return 0
        handle = context._handle
        address = pointer_in(handle, name_of(handle))
        if not _is_a(address, library, "_ZTVN10tensorflow12EagerContextE"):
            raise Unsupported("the eager context is of an unknown class")
        stats = _Returned()
        get_stats(ctypes.addressof(stats), address)
        count = stats.words[0]
        release(ctypes.addressof(stats))
        return int(count)

    return read


def onednn_cache() -> Callable[[], int] | None:
    """A reader of the number of primitives that oneDNN has cached, if it is on and tells."""
    library = _library("libtensorflow_framework.so.2")
    symbol = "_Z34dnnl_test_get_primitive_cache_sizePi"
    if not _function(library, "_ZN10tensorflow12IsMKLEnabledEv", ctypes.c_bool)():
        return None
    library = _library("libtensorflow_cc.so.2")
    if not hasattr(library, symbol):
        return None
    get_size = _function(library, symbol, ctypes.c_int, ctypes.c_void_p)

    def read() -> int:
        count = ctypes.c_int()
        get_size(ctypes.addressof(count))
        return count.value

    return read
