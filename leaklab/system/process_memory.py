"""The process ledger: resident memory and Python's own allocator."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from leaklab.recording.descriptors import OwnFile

_STATM = "/proc/self/statm"


class Resident(NamedTuple):
    rss: int
    anon: int
    mapped: int


class ResidentMemory:
    """Reads /proc where there is one, at a tenth of psutil's cost. On a Linux without it, only the peak is known."""

    def __init__(self) -> None:
        self._file: OwnFile | None = None
        self._process: Any = None
        try:
            self._file = OwnFile(_STATM, os.O_RDONLY)
        except OSError:
            self._process = _this_process()

    @property
    def only_rises(self) -> bool:
        return self._file is None and self._process is None

    def read(self) -> Resident:
        if self._file is not None:
            mapped, rss, shared = map(int, self._read_statm(self._file).split()[:3])
            return Resident(rss * mmap.PAGESIZE, (rss - shared) * mmap.PAGESIZE, mapped * mmap.PAGESIZE)
        if self._process is None:
            peak = highest_rss()
            return Resident(peak, peak, 0)
        info = self._process.memory_info()
        return Resident(info.rss, info.rss - getattr(info, "shared", 0), info.vms)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _read_statm(self, file: OwnFile) -> bytes:
        if file.status() is None:  # The program closed descriptors that it does not own.
            file = self._file = OwnFile(_STATM, os.O_RDONLY)
        return os.pread(file.number, 128, 0)


def _this_process() -> Any:
    """None where psutil cannot see it."""
    with contextlib.suppress(Exception):
        import psutil

        process = psutil.Process()
        process.memory_info()
        return process
    return None


def highest_rss() -> int:
    """The kernel's own mark, which catches a peak between two readings. It is never reset: programs read it too."""
    if sys.platform == "win32":
        import psutil

        return getattr(psutil.Process().memory_info(), "peak_wset", 0)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def c_library() -> ctypes.CDLL | None:
    """None on Windows, and in a Python that is linked statically."""
    with contextlib.suppress(OSError):
        return None if sys.platform == "win32" else ctypes.CDLL(None)
    return None


def printed_by(library: ctypes.CDLL, write: Callable[[int], object]) -> Callable[[], bytes]:
    """A reader of what a C function prints to the `FILE *` that it is given."""
    address = ctypes.c_void_p
    open_stream = ctypes.PYFUNCTYPE(address, address, address)(("open_memstream", library))
    close, free = (ctypes.PYFUNCTYPE(None, address)((name, library)) for name in ("fclose", "free"))

    def read() -> bytes:
        buffer, length = ctypes.c_void_p(), ctypes.c_size_t()
        stream = open_stream(ctypes.addressof(buffer), ctypes.addressof(length))
        if not stream:
            raise MemoryError
        write(stream)
        close(stream)
        text = ctypes.string_at(buffer, length.value)
        free(buffer)
        return text

    return read


def python_heap_reader() -> Callable[[], tuple[int, int]]:
    """A reader of (bytes in small Python objects, bytes in their arenas)."""
    library, symbol = c_library(), "_PyObject_DebugMallocStats"
    if library is None or not hasattr(library, "open_memstream") or not hasattr(ctypes.pythonapi, symbol):
        return _python_heap_estimate
    statistics = printed_by(library, ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)((symbol, ctypes.pythonapi)))
    patterns = [re.compile(rb"bytes in allocated blocks\s*=\s*([\d,]+)"), re.compile(rb"bytes/arena\s*=\s*([\d,]+)")]
    last = (0, 0)  # With PYTHONMALLOC=malloc there are never figures, and malloc's own count has these objects.

    def read() -> tuple[int, int]:
        nonlocal last
        text = statistics()[-1200:]
        used, reserved = (int(m[1].replace(b",", b"")) if (m := p.search(text)) else 0 for p in patterns)
        last = (used, reserved) if used else last  # There are none while tracemalloc is on, either.
        return last

    return read


def _python_heap_estimate() -> tuple[int, int]:
    used = sys.getallocatedblocks() * 64
    return used, used
