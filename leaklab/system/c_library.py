"""Calls into the C library of this process."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import Any


def c_library() -> ctypes.CDLL | None:
    """Return the symbols of this process. Windows and a statically linked Python have none."""
    if sys.platform == "win32":
        return None
    try:
        return ctypes.CDLL(None)
    except OSError:
        return None


def quick_function(library: ctypes.CDLL, symbol: str, returns: Any, *takes: Any) -> Any:
    """Return a C function that keeps the GIL: giving it up would cost far more than the call."""
    return ctypes.PYFUNCTYPE(returns, *takes)((symbol, library))


def printed_by(library: ctypes.CDLL, write: Callable[[int], object]) -> Callable[[], bytes]:
    """Return a reader of what a C function prints to the `FILE *` that it is given."""
    address = ctypes.c_void_p
    open_stream = quick_function(library, "open_memstream", address, address, address)
    close = quick_function(library, "fclose", None, address)
    free = quick_function(library, "free", None, address)

    def read() -> bytes:
        buffer = ctypes.c_void_p()
        length = ctypes.c_size_t()
        stream = open_stream(ctypes.addressof(buffer), ctypes.addressof(length))
        if not stream:
            raise MemoryError
        write(stream)
        close(stream)
        text = ctypes.string_at(buffer, length.value)
        free(buffer)
        return text

    return read
