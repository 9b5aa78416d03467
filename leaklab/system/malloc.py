"""The books of whichever malloc is in charge: glibc's, tcmalloc or jemalloc."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from leaklab.model.units import MB
from leaklab.system.process_memory import c_library, printed_by

_MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
_TOTALS = re.compile(rb'<(?:total|system) type="(fast|rest|mmap|current)"[^>]*size="(\d+)"')
_WRAP = 2**32
# Above glibc's highest mmap threshold, so that freeing it leaves the threshold alone. No page of it is touched.
_GLIBC_TRIAL = 64 * 2**20
_OTHER_TRIAL = 2 * MB  # These may clear a block by hand, and keep it.


class Malloc(NamedTuple):
    name: str
    read: Callable[[], tuple[int, int]]  # Bytes in use, and free bytes kept.
    trim: Callable[[], object]  # Gives free memory back to the system.


def in_charge() -> Malloc | None:
    """None where the allocator does not tell what is in use."""
    library = c_library()
    if library is None or sys.platform != "linux":
        return None
    if _is_glibcs(library):  # No trial then, since each reading can be slow.
        return _glibc(library)
    for make, trial in ((_tcmalloc, _OTHER_TRIAL), (_jemalloc, _OTHER_TRIAL), (_glibc, _GLIBC_TRIAL)):
        found = make(library)
        if found is not None and any(_sees_a_block(found, trial) for _ in range(3)):  # Other threads free, too.
            return found
    return None


def _is_glibcs(library: ctypes.CDLL) -> bool:
    """Whether the `malloc` that the process calls is the one in glibc's own file."""
    try:
        in_use, own = library.malloc, ctypes.CDLL("libc.so.6").malloc
    except OSError:
        return False
    return ctypes.cast(in_use, ctypes.c_void_p).value == ctypes.cast(own, ctypes.c_void_p).value


def _sees_a_block(malloc: Malloc, size: int) -> bool:
    """glibc answers even when another malloc is preloaded, with figures that never move."""
    before = malloc.read()[0]
    block = bytes(size)
    return malloc.read()[0] - before >= len(block) // 2


def _function(library: ctypes.CDLL, symbol: str, returns: Any, *takes: Any) -> Any:
    """PYFUNCTYPE keeps the GIL: giving it up for so short a call would cost far more than the call."""
    return ctypes.PYFUNCTYPE(returns, *takes)((symbol, library))


def _glibc(library: ctypes.CDLL) -> Malloc | None:
    if not hasattr(library, "malloc_trim"):
        return None
    wide = hasattr(library, "mallinfo2")  # From glibc 2.33 on.
    fields = [(name, ctypes.c_size_t if wide else ctypes.c_uint) for name in _MALLINFO_FIELDS.split()]
    structure = type("Mallinfo", (ctypes.Structure,), {"_fields_": fields})
    mallinfo = _function(library, "mallinfo2" if wide else "mallinfo", structure)

    def read() -> tuple[int, int]:
        info = mallinfo()
        return info.uordblks + info.hblkhd, info.fordblks

    return Malloc("glibc", read if wide else _unwrapped(read, library), lambda: library.malloc_trim(0))


def _unwrapped(read_wrapped: Callable[[], tuple[int, int]], library: ctypes.CDLL) -> Callable[[], tuple[int, int]]:
    """The older `mallinfo` is exact but wraps around at 4 GB. `malloc_info` is rough, and tells how often it has."""
    malloc_info = _function(library, "malloc_info", ctypes.c_int, ctypes.c_int, ctypes.c_void_p)
    report = printed_by(library, lambda stream: malloc_info(0, stream))

    def nearest(wrapped: int, rough: int) -> int:
        return wrapped + round((rough - wrapped) / _WRAP) * _WRAP

    def read() -> tuple[int, int]:
        used, free = read_wrapped()
        totals = {name: int(count) for name, count in _TOTALS.findall(report().rpartition(b"</heap>")[2])}
        rough_free = totals[b"fast"] + totals[b"rest"]
        return nearest(used, totals[b"current"] + totals.get(b"mmap", 0) - rough_free), nearest(free, rough_free)

    return read


def _tcmalloc(library: ctypes.CDLL) -> Malloc | None:
    symbol = "MallocExtension_GetNumericProperty"
    if not hasattr(library, symbol):
        return None
    get = _function(library, symbol, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)

    def value_of(name: bytes) -> int:
        value = ctypes.c_size_t()
        get(name, ctypes.addressof(value))
        return value.value

    def read() -> tuple[int, int]:
        used = value_of(b"generic.current_allocated_bytes")
        return used, value_of(b"generic.heap_size") - value_of(b"tcmalloc.pageheap_unmapped_bytes") - used

    return Malloc("tcmalloc", read, lambda: library.MallocExtension_ReleaseFreeMemory())


def _jemalloc(library: ctypes.CDLL) -> Malloc | None:
    if not hasattr(library, "mallctl"):
        return None
    address = ctypes.c_void_p
    control = _function(library, "mallctl", ctypes.c_int, ctypes.c_char_p, address, address, address, ctypes.c_size_t)

    def value_of(name: bytes) -> int:
        value, length = ctypes.c_size_t(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_size_t))
        control(name, ctypes.addressof(value), ctypes.addressof(length), None, 0)
        return value.value

    def read() -> tuple[int, int]:
        epoch = ctypes.c_uint64(1)  # Writing it refreshes the statistics.
        control(b"epoch", None, None, ctypes.addressof(epoch), ctypes.sizeof(epoch))
        used = value_of(b"stats.allocated")
        return used, max(value_of(b"stats.resident") - used, 0)

    all_arenas = 4096
    return Malloc("jemalloc", read, lambda: control(b"arena.%d.purge" % all_arenas, None, None, None, 0))
