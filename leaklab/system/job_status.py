"""A small file through which the job tells its parent how it is.

It is apart from the recording, which may be unwritable.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from leaklab.recording.lines import decode, encode
from leaklab.recording.records import Json
from leaklab.system.c_library import c_library

STATUS_BYTES = 16384  # The file has one line, padded to this length.
_MAP_FAILED = -1

# The parent sends it to ask for the job's stacks, and Python's fault handler answers even when the
# GIL is held. By default it is ignored, so it never ends a job.
STACK_SIGNAL: Any = getattr(signal, "SIGURG", None)


@contextlib.contextmanager
def shared_file(size: int = 0) -> Iterator[str]:
    """Make a file of blanks that the job can open, and yield its path.

    On Linux it needs no disk, and goes with this process.
    """
    with contextlib.ExitStack() as cleanup:
        path = os.devnull
        with contextlib.suppress(OSError):
            path = _in_memory(cleanup) or _on_disk(cleanup)
            with open(path, "wb") as file:
                file.write(b" " * size)
        yield path


def _in_memory(cleanup: contextlib.ExitStack) -> str | None:
    with contextlib.suppress(OSError, AttributeError):
        descriptor = os.memfd_create("leaklab")
        cleanup.callback(os.close, descriptor)
        path = f"/proc/{os.getpid()}/fd/{descriptor}"
        if os.path.samestat(os.stat(path), os.fstat(descriptor)):
            return path
    return None


def _on_disk(cleanup: contextlib.ExitStack) -> str:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="leaklab-")
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return os.path.join(folder, "shared")


class Status:
    """Either end of the file: the job updates it, and its parent reads it.

    It is mapped, so that a job that has run out of descriptors or disk is not taken for frozen.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self._fields: Json = {"state": None}
        self._lock = threading.RLock()
        self._memory = memoryview(bytearray(STATUS_BYTES))
        with contextlib.suppress(OSError, ValueError), open(path, "r+b") as file:
            self._memory = _mapped(file.fileno())

    def update(self, **fields: Any) -> None:
        with self._lock:
            self._fields.update(fields)
            self._memory[:] = encode(self._fields).ljust(STATUS_BYTES)[:STATUS_BYTES]

    def read(self) -> Json:
        """Return the latest status that was read whole."""
        self._fields = decode(bytes(self._memory[:])) or self._fields
        return self._fields


def _mapped(descriptor: int) -> memoryview:
    """Map the file without keeping a descriptor.

    `mmap.mmap` keeps one, and closes that number at exit whoever has it by then. That does no harm
    on Windows, which has handles.
    """
    library = c_library()
    if library is None:
        return memoryview(mmap.mmap(descriptor, STATUS_BYTES))
    if os.fstat(descriptor).st_size < STATUS_BYTES:
        raise ValueError("the file is too short")
    number = ctypes.c_int
    word = ctypes.c_ssize_t
    map_file = ctypes.CFUNCTYPE(word, word, word, number, number, number, word)(("mmap", library))
    start = map_file(0, STATUS_BYTES, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, descriptor, 0)
    if start == _MAP_FAILED:
        raise OSError("the file cannot be mapped")
    return memoryview((ctypes.c_char * STATUS_BYTES).from_address(start)).cast("B")
