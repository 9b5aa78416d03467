"""This process's memory, as the system and as Python's own allocator count it."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from leaklab.recording.descriptors import OwnFile
from leaklab.system.c_library import c_library, printed_by, quick_function

_STATM = "/proc/self/statm"
_STATM_BYTES = 128  # Enough for its seven numbers.

_PRINT_STATISTICS = "_PyObject_DebugMallocStats"
_TOTALS_BYTES = 1200  # The totals stand at the end of what it prints.
_USED = re.compile(rb"bytes in allocated blocks\s*=\s*([\d,]+)")
_RESERVED = re.compile(rb"bytes/arena\s*=\s*([\d,]+)")
_USUAL_BLOCK_BYTES = 64


class Resident(NamedTuple):
    """The size of a process, in bytes."""

    rss: int
    anon: int  # The resident bytes that no file backs.
    mapped: int  # The virtual size.


class ResidentMemory:
    """Reads the size of this process.

    It reads /proc where there is one, at a tenth of psutil's cost. With neither, only the peak is
    known.
    """

    def __init__(self) -> None:
        self._file: OwnFile | None = None
        self._process: Any = None
        try:
            self._file = OwnFile(_STATM, os.O_RDONLY)
        except OSError:
            self._process = _this_process()

    @property
    def only_rises(self) -> bool:
        """Whether the peak has to stand in for the size."""
        return self._file is None and self._process is None

    def read(self) -> Resident:
        if self._file is not None:
            mapped, rss, shared = map(int, self._read_statm(self._file).split()[:3])
            page = mmap.PAGESIZE
            return Resident(rss * page, (rss - shared) * page, mapped * page)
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
            file = OwnFile(_STATM, os.O_RDONLY)
            self._file = file
        return os.pread(file.number, _STATM_BYTES, 0)


def _this_process() -> Any:
    """Return this process as psutil has it, or None where psutil is absent or cannot see it."""
    try:
        import psutil

        process = psutil.Process()
        process.memory_info()
    except Exception:
        return None
    return process


def highest_rss() -> int:
    """Return the kernel's own mark, which catches a peak between two readings.

    It is never reset: programs read it too.
    """
    if sys.platform == "win32":
        return _peak_on_windows()
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "darwin":  # It counts bytes, where the others count kibibytes.
        return peak
    return peak * 1024


def _peak_on_windows() -> int:
    try:
        import psutil
    except ImportError:
        return 0
    return getattr(psutil.Process().memory_info(), "peak_wset", 0)


def python_heap_reader() -> Callable[[], tuple[int, int]]:
    """Return a reader of the bytes in small Python objects, and of the bytes in their arenas."""
    library = c_library()
    if library is None or not hasattr(library, "open_memstream") or not hasattr(ctypes.pythonapi, _PRINT_STATISTICS):
        return _python_heap_estimate
    print_statistics = quick_function(ctypes.pythonapi, _PRINT_STATISTICS, ctypes.c_int, ctypes.c_void_p)
    statistics = printed_by(library, print_statistics)
    last = (0, 0)

    def read() -> tuple[int, int]:
        nonlocal last
        totals = statistics()[-_TOTALS_BYTES:]
        used = _number_after(_USED, totals)
        # There are no figures while tracemalloc is on. With PYTHONMALLOC=malloc there never are,
        # and malloc's own count has these objects.
        if used:
            last = (used, _number_after(_RESERVED, totals))
        return last

    return read


def _number_after(label: re.Pattern[bytes], text: bytes) -> int:
    match = label.search(text)
    if match is None:
        return 0
    return int(match[1].replace(b",", b""))


def _python_heap_estimate() -> tuple[int, int]:
    used = sys.getallocatedblocks() * _USUAL_BLOCK_BYTES
    return used, used
