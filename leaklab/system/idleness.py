"""Asks Linux what a blocked thread waits for, to tell a job that awaits its input from one that hangs."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import re
import stat
import struct
from pathlib import Path
from typing import Any

INPUT, REQUESTS = "input", "requests"
OUTSIDE = "network"  # It asked another process or machine for something: that may be its input, or may never come.
AWAITED = (INPUT, REQUESTS)

# The system calls that block, by their numbers on each processor.
_CALLS = {
    "x86_64": {
        "read": (0, 19, 45, 47, 299),
        "accept": (43, 288),
        "poll": (7, 271),
        "select": (23, 270),
        "epoll": (232, 281, 441),
        "signal": (34, 128, 130),
        "open": (2, 257),
    },
    "aarch64": {
        "read": (63, 65, 207, 212, 243),
        "accept": (202, 242),
        "poll": (73,),
        "select": (72,),
        "epoll": (22, 441),
        "signal": (133, 137),
        "open": (56,),
    },
}
_POLL_ENTRY = struct.Struct("ihh")  # A descriptor, the events that are wanted, and those that came.
_MOST_DESCRIPTORS = 1024


def waits_for_input(pid: int) -> bool:
    """Whether any thread of the process waits for its input or for requests."""
    job = Job(pid)
    return any(wait in AWAITED for wait in job.waits_of_process(pid))


class Job:
    """A process and its descendants, at one moment. Where /proc does not tell, no wait is known."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    @functools.cached_property
    def descendants(self) -> list[int]:
        import psutil

        with contextlib.suppress(psutil.Error, OSError):
            return [child.pid for child in psutil.Process(self._pid).children(recursive=True)]
        return []

    def waits_of_process(self, pid: int) -> set[str | None]:
        return {self.wait_of(pid, thread) for thread in _threads(pid)}

    def direct_waits(self, pid: int, but: set[int]) -> set[str | None]:
        """Without the event loops that libraries in C keep on threads of their own."""
        return {self.wait_of(pid, thread, skipped="epoll") for thread in _threads(pid) if thread not in but}

    def wait_of(self, pid: int, thread: int, skipped: str = "") -> str | None:
        """None for a thread that runs, sleeps, or waits for another part of the job."""
        folder = Path(f"/proc/{pid}/task/{thread}")
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            number, *words = (folder / "syscall").read_text().split()
            calls = _CALLS.get(platform.machine(), {})
            call = next((name for name, numbers in calls.items() if int(number) in numbers), None)
            is_interruptible = b"State:\tS" in (folder / "status").read_bytes()  # A wait for a disk is not.
            if is_interruptible and call != skipped:
                return self._wait_in(pid, call, int(words[0], 16), int(words[1], 16))
        return None

    def _wait_in(self, pid: int, call: str | None, first: int, second: int) -> str | None:
        if call == "accept":
            return REQUESTS
        if call == "signal":
            return INPUT
        if call == "open":  # A named pipe that nobody writes to yet.
            return OUTSIDE
        waits = {self._wait_on(pid, descriptor) for descriptor in _descriptors(pid, call, first, second)}
        return next((wait for wait in (REQUESTS, INPUT, OUTSIDE) if wait in waits), None)

    def _wait_on(self, pid: int, descriptor: int) -> str | None:
        status = os.stat(f"/proc/{pid}/fd/{descriptor}")
        if stat.S_ISFIFO(status.st_mode):
            return None if (status.st_dev, status.st_ino) in self._pipes_written else INPUT
        if stat.S_ISCHR(status.st_mode):
            is_terminal = os.readlink(f"/proc/{pid}/fd/{descriptor}").startswith(("/dev/tty", "/dev/pts", "/dev/cons"))
            return INPUT if is_terminal else None
        if stat.S_ISSOCK(status.st_mode):
            return INPUT if descriptor == 0 else _wait_on_socket(pid, descriptor)
        return INPUT if "inotify" in os.readlink(f"/proc/{pid}/fd/{descriptor}") else None

    @functools.cached_property
    def _pipes_written(self) -> set[tuple[int, int]]:
        """Those that the job itself can write to. The permissions of a descriptor's link tell how it was opened."""
        found = set()
        for pid in (self._pid, *self.descendants):
            for link in Path(f"/proc/{pid}/fd").glob("*"):
                with contextlib.suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR and link.is_fifo():
                        found.add((link.stat().st_dev, link.stat().st_ino))
        return found


def _threads(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    return []


def _descriptors(pid: int, call: str | None, first: int, second: int) -> list[int]:
    """Those that a call waits to read from, given its first two arguments."""
    if call == "read":
        return [first]
    if call == "epoll":
        return [int(found) for found in re.findall(r"tfd:\s*(\d+)", Path(f"/proc/{pid}/fdinfo/{first}").read_text())]
    if call == "poll" and first:
        entries = _memory(pid, first, _POLL_ENTRY.size * min(second, _MOST_DESCRIPTORS))
        return [descriptor for descriptor, _, _ in _POLL_ENTRY.iter_unpack(entries) if descriptor >= 0]
    if call == "select" and second:
        count = min(first, _MOST_DESCRIPTORS)
        chosen = int.from_bytes(_memory(pid, second, count // 8 + 1), "little")
        return [descriptor for descriptor in range(count) if chosen >> descriptor & 1]
    return []


def _memory(pid: int, address: int, length: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        memory.seek(address)
        return memory.read(length)


def _wait_on_socket(pid: int, descriptor: int) -> str | None:
    import psutil

    try:
        process: Any = psutil.Process(pid)
        listing = getattr(process, "net_connections", None) or process.connections  # Its name before psutil 6.
        sockets = {found.fd: found for found in listing("all")}
    except psutil.Error:
        return OUTSIDE
    if descriptor not in sockets:
        return OUTSIDE
    own = sockets[descriptor]
    if isinstance(own.laddr, str):  # A Unix socket. Only a server's has a name; a pair within the job has none.
        return REQUESTS if own.laddr else OUTSIDE
    ports = {found.laddr.port for found in sockets.values() if found.status == psutil.CONN_LISTEN}
    return REQUESTS if not own.raddr or own.laddr.port in ports else OUTSIDE
