"""Reads the counts of whichever malloc is in charge: glibc's, tcmalloc or jemalloc."""

from __future__ import annotations

import ctypes
import re
import sys
from typing import Any, Callable, NamedTuple, Tuple

from leaklab.model.units import MB
from leaklab.system.c_library import c_library, printed_by, quick_function

Reader = Callable[[], Tuple[int, int]]  # It returns the bytes in use, and the free bytes kept.

_MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
_TOTALS = re.compile(rb'<(?:total|system) type="(fast|rest|mmap|current)"[^>]*size="(\d+)"')
_WRAP_BYTES = 2**32  # The counts of the older `mallinfo` have 32 bits.
_ALL_ARENAS = 4096  # The index by which jemalloc means them.

# A malloc is tried with a block of this size. glibc's is above its highest mmap threshold, so that
# freeing it leaves the threshold alone. No page of it is touched.
_GLIBC_TRIAL_BYTES = 64 * 2**20
_OTHER_TRIAL_BYTES = 2 * MB  # These may clear a block by hand, and keep it.
_TRIALS = 3  # Another thread may free memory during one.


class Malloc(NamedTuple):
    """An allocator that tells what is in use."""

    name: str
    read: Reader
    trim: Callable[[], object]  # Gives free memory back to the system.


def in_charge() -> Malloc | None:
    """Find this process's allocator. Return None if it does not tell what is in use."""
    library = c_library()
    if library is None or sys.platform != "linux":
        return None
    if _is_glibcs(library):  # No trial then, since each reading can be slow.
        return _glibc(library)
    candidates = ((_tcmalloc, _OTHER_TRIAL_BYTES), (_jemalloc, _OTHER_TRIAL_BYTES), (_glibc, _GLIBC_TRIAL_BYTES))
    for find, trial_bytes in candidates:
        malloc = find(library)
        if malloc is not None and any(_sees_a_block(malloc, trial_bytes) for _ in range(_TRIALS)):
            return malloc
    return None


def _is_glibcs(library: ctypes.CDLL) -> bool:
    """Whether the `malloc` that the process calls is the one in glibc's own file."""
    try:
        in_use = library.malloc
        glibcs = ctypes.CDLL("libc.so.6").malloc
    except OSError:
        return False
    return ctypes.cast(in_use, ctypes.c_void_p).value == ctypes.cast(glibcs, ctypes.c_void_p).value


def _sees_a_block(malloc: Malloc, size: int) -> bool:
    """Whether a new block shows in the counts.

    glibc answers even when another malloc is preloaded, with figures that never move.
    """
    before, _ = malloc.read()
    block = bytes(size)
    after, _ = malloc.read()
    return after - before >= len(block) // 2


def _glibc(library: ctypes.CDLL) -> Malloc | None:
    if not hasattr(library, "malloc_trim"):
        return None
    if hasattr(library, "mallinfo2"):  # From glibc 2.33 on.
        read = _mallinfo_reader(library, "mallinfo2", ctypes.c_size_t)
    else:
        read = _unwrapped(_mallinfo_reader(library, "mallinfo", ctypes.c_uint), library)
    return Malloc("glibc", read, lambda: library.malloc_trim(0))


def _mallinfo_reader(library: ctypes.CDLL, symbol: str, field_type: Any) -> Reader:
    fields = [(name, field_type) for name in _MALLINFO_FIELDS.split()]
    structure = type("Mallinfo", (ctypes.Structure,), {"_fields_": fields})
    mallinfo = quick_function(library, symbol, structure)

    def read() -> tuple[int, int]:
        info = mallinfo()
        return info.uordblks + info.hblkhd, info.fordblks

    return read


def _unwrapped(read_wrapped: Reader, library: ctypes.CDLL) -> Reader:
    """Correct the older `mallinfo`, which is exact but wraps around at 4 GB.

    `malloc_info` is rough, and tells how often it has.
    """
    malloc_info = quick_function(library, "malloc_info", ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    report = printed_by(library, lambda stream: malloc_info(0, stream))

    def nearest(wrapped: int, rough: int) -> int:
        return wrapped + round((rough - wrapped) / _WRAP_BYTES) * _WRAP_BYTES

    def read() -> tuple[int, int]:
        used, free = read_wrapped()
        _, _, after_the_arenas = report().rpartition(b"</heap>")
        totals = {name: int(count) for name, count in _TOTALS.findall(after_the_arenas)}
        rough_free = totals[b"fast"] + totals[b"rest"]
        rough_used = totals[b"current"] + totals.get(b"mmap", 0) - rough_free
        return nearest(used, rough_used), nearest(free, rough_free)

    return read


def _tcmalloc(library: ctypes.CDLL) -> Malloc | None:
    symbol = "MallocExtension_GetNumericProperty"
    if not hasattr(library, symbol):
        return None
    get = quick_function(library, symbol, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)

    def value_of(name: bytes) -> int:
        value = ctypes.c_size_t()
        get(name, ctypes.addressof(value))
        return value.value

    def read() -> tuple[int, int]:
        used = value_of(b"generic.current_allocated_bytes")
        mapped = value_of(b"generic.heap_size") - value_of(b"tcmalloc.pageheap_unmapped_bytes")
        return used, mapped - used

    return Malloc("tcmalloc", read, lambda: library.MallocExtension_ReleaseFreeMemory())


def _jemalloc(library: ctypes.CDLL) -> Malloc | None:
    if not hasattr(library, "mallctl"):
        return None
    address = ctypes.c_void_p
    takes = (ctypes.c_char_p, address, address, address, ctypes.c_size_t)
    control = quick_function(library, "mallctl", ctypes.c_int, *takes)

    def value_of(name: bytes) -> int:
        value = ctypes.c_size_t()
        length = ctypes.c_size_t(ctypes.sizeof(value))
        control(name, ctypes.addressof(value), ctypes.addressof(length), None, 0)
        return value.value

    def read() -> tuple[int, int]:
        epoch = ctypes.c_uint64(1)  # Writing it refreshes the statistics.
        control(b"epoch", None, None, ctypes.addressof(epoch), ctypes.sizeof(epoch))
        used = value_of(b"stats.allocated")
        return used, max(value_of(b"stats.resident") - used, 0)

    def trim() -> None:
        control(b"arena.%d.purge" % _ALL_ARENAS, None, None, None, 0)

    return Malloc("jemalloc", read, trim)
