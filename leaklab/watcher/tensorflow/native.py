"""Counters inside TensorFlow's C++ libraries that Python has no door to.

This is private ABI. It is used only on Linux x86-64, on the versions below, and after checking the
object's vtable.
"""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from collections.abc import Callable
from typing import Any

from leaklab.system.unsupported import Unsupported
from leaklab.watcher.tensorflow import objects, releases

# Each was run, and its counters seen to move as they should. Add no version that was not.
KNOWN_VERSIONS = ("2.12", "2.13", "2.14", "2.15", "2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22")

_FRAMEWORK = "libtensorflow_framework.so.2"
_RUNTIME = "libtensorflow_cc.so.2"

# The vtables by which objects are recognised.
_BFC_ALLOCATOR = "_ZTVN3tsl12BFCAllocatorE"
_ONEDNN_ALLOCATOR = "_ZTVN10tensorflow15MklCPUAllocatorE"
_EAGER_CONTEXT = "_ZTVN10tensorflow12EagerContextE"

# Functions.
_CPU_ALLOCATOR = "_ZN3tsl13cpu_allocatorEi"
_GET_ALLOCATOR_STATS = "_ZN3tsl12BFCAllocator8GetStatsEv"
_GET_CACHE_STATS = "_ZN10tensorflow12EagerContext13GetCacheStatsEv"
_DESTROY_CACHE_STATS = "_ZN10tensorflow25ImmediateExecutionContext10CacheStatsD2Ev"
_IS_ONEDNN_ENABLED = "_ZN10tensorflow12IsMKLEnabledEv"
_GET_PRIMITIVE_CACHE_SIZE = "_Z34dnnl_test_get_primitive_cache_sizePi"

_WORD_BYTES = 8
_VTABLE_HEADER_BYTES = 2 * _WORD_BYTES  # An object points behind these.
_ANY_NUMA_NODE = -1
# A pool's regions are multiples of it, and have a handle of one word for each.
_SMALLEST_CHUNK_BYTES = 256

# The places of AllocatorStats's fields, in words.
_IN_USE = 1
_PEAK_IN_USE = 2
_POOL_BYTES_CANDIDATES = (12, 11)  # The struct has grown over time.


class _ReturnedStruct(ctypes.Structure):
    """Room for a C++ struct that is returned by value."""

    _fields_ = [("words", ctypes.c_int64 * 40)]


def is_known(version_text: str) -> bool:
    """Whether this is a plain release that was checked.

    A nightly build or a vendor's own may lay its objects out differently from the release of that
    number.
    """
    release, _, patch = version_text.rpartition(".")
    return release in KNOWN_VERSIONS and patch.isdecimal()


def _library(name: str) -> ctypes.CDLL:
    """Return a library that TensorFlow has loaded already.

    Raises Unsupported where it is not safe to use.
    """
    if sys.platform != "linux":
        raise Unsupported("it needs Linux")
    if platform.machine() != "x86_64":
        raise Unsupported("it needs x86-64")
    if not is_known(releases.version_text()):
        raise Unsupported("it has not been checked on this version of TensorFlow")
    folder = os.path.dirname(sys.modules["tensorflow"].__file__ or "")
    try:
        return ctypes.CDLL(os.path.join(folder, name), mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        raise Unsupported(f"this build of TensorFlow has no {name}") from None


def _function(library: ctypes.CDLL, symbol: str, returns: Any, *takes: Any) -> Any:
    """Return a library's function, with these C types."""
    if not hasattr(library, symbol):
        release = ".".join(map(str, releases.imported()))
        raise Unsupported(f"this build of TensorFlow {release} does not export its counter")
    return ctypes.CFUNCTYPE(returns, *takes)((symbol, library))


def _word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _is_a(address: int, library: ctypes.CDLL, vtable: str) -> bool:
    """Whether the C++ object at an address is of exactly the class that has this vtable."""
    if not address:
        return False
    try:
        vtable_address = ctypes.addressof(ctypes.c_char.in_dll(library, vtable))
    except ValueError:
        return False
    return _word_at(address) == vtable_address + _VTABLE_HEADER_BYTES


def cpu_pool() -> Callable[[], tuple[int, int, int]] | None:
    """Return a reader of (in use, peak in use, reserved) for the CPU's BFC pool.

    None if tensors go to malloc.
    """
    library = _library(_FRAMEWORK)
    cpu_allocator = _function(library, _CPU_ALLOCATOR, ctypes.c_size_t, ctypes.c_int)
    allocator = cpu_allocator(_ANY_NUMA_NODE)
    if _is_a(allocator, library, _ONEDNN_ALLOCATOR):
        # It hands large tensors to a pool, its first member.
        allocator = _word_at(allocator + _WORD_BYTES)
    if not _is_a(allocator, library, _BFC_ALLOCATOR):
        return None
    get_stats = _function(library, _GET_ALLOCATOR_STATS, _ReturnedStruct, ctypes.c_size_t)
    pool_bytes = _place_of_pool_bytes(list(get_stats(allocator).words))

    def read() -> tuple[int, int, int]:
        words = get_stats(allocator).words
        regions = words[pool_bytes]
        handles = regions * _WORD_BYTES // _SMALLEST_CHUNK_BYTES
        return words[_IN_USE], words[_PEAK_IN_USE], regions + handles

    return read


def _place_of_pool_bytes(words: list[int]) -> int:
    """Find `pool_bytes` in an optional AllocatorStats, by what it and its neighbours must look like.

    It and `peak_pool_bytes` are the last two fields. Both are optionals: a value, and then a byte
    that says it is set.
    """
    for place in _POOL_BYTES_CANDIDATES:
        pool, has_pool, peak, has_peak, has_stats = words[place : place + 5]
        all_are_set = all(flag & 0xFF == 1 for flag in (has_pool, has_peak, has_stats))
        if all_are_set and pool == peak and pool >= words[_IN_USE] and pool % _SMALLEST_CHUNK_BYTES == 0:
            return place
    raise Unsupported("this allocator does not tell the size of its pool")


def kernel_cache() -> Callable[[], int]:
    """Return a reader of the number of kernels that the eager context has cached."""
    library = _library(_RUNTIME)
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer_type = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    pointer_in = get_pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))
    # The struct holds a std::map, which points into itself, so it must be built in place and never
    # copied.
    get_stats = _function(library, _GET_CACHE_STATS, None, ctypes.c_void_p, ctypes.c_size_t)
    destroy_stats = _function(library, _DESTROY_CACHE_STATS, None, ctypes.c_void_p)

    def read() -> int:
        context = objects.context()  # Looked up each time: tests replace the context.
        if context is None:
            return 0
        handle = context._handle
        address = pointer_in(handle, name_of(handle))
        if not _is_a(address, library, _EAGER_CONTEXT):
            raise Unsupported("the eager context is of an unknown class")
        stats = _ReturnedStruct()
        get_stats(ctypes.addressof(stats), address)
        count = stats.words[0]
        destroy_stats(ctypes.addressof(stats))
        return int(count)

    return read


def onednn_cache() -> Callable[[], int] | None:
    """Return a reader of the number of primitives that oneDNN has cached, if it is on and tells."""
    is_enabled = _function(_library(_FRAMEWORK), _IS_ONEDNN_ENABLED, ctypes.c_bool)
    if not is_enabled():
        return None
    library = _library(_RUNTIME)
    if not hasattr(library, _GET_PRIMITIVE_CACHE_SIZE):
        return None
    get_size = _function(library, _GET_PRIMITIVE_CACHE_SIZE, ctypes.c_int, ctypes.c_void_p)

    def read() -> int:
        count = ctypes.c_int()
        get_size(ctypes.addressof(count))
        return count.value

    return read
