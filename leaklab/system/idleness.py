"""Asks Linux what a blocked thread waits for, to tell a job that awaits its input from one that hangs."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import stat
import struct
from pathlib import Path
from typing import Any

from leaklab.recording.records import Wait
from leaklab.system.process_tree import Descendants

INPUT: Wait = "input"
REQUESTS: Wait = "requests"
# It asked another process or machine for something: that may be its input, or may never come.
OUTSIDE: Wait = "network"
AWAITED = (INPUT, REQUESTS)

# The system calls that block, by their numbers on each processor.
_CALLS: dict[str, dict[str, tuple[int, ...]]] = {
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
_MOST_DESCRIPTORS = 1024  # As many as `select` can take.
_TERMINALS = ("/dev/tty", "/dev/pts", "/dev/cons")
_STDIN = 0


def waits_for_input(pid: int) -> bool:
    """Whether any thread of the process waits for its input or for requests."""
    return any(wait in AWAITED for wait in ProcessTree(pid).waits_of_process(pid))


class ProcessTree:
    """A job's process and its descendants, at one moment. Where /proc does not tell, no wait is known."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        # Both are slow to find and seldom needed.
        self._descendants: list[int] | None = None
        self._own_pipes: set[tuple[int, int]] | None = None

    @property
    def descendants(self) -> list[int]:
        if self._descendants is None:
            self._descendants = _descendants_of(self._pid)
        return self._descendants

    def waits_of_process(self, pid: int) -> set[Wait | None]:
        """Return what the threads of one of the job's processes wait for."""
        return {self.wait_of(pid, thread) for thread in _threads(pid)}

    def direct_waits(self, pid: int, but: set[int]) -> set[Wait | None]:
        """Return what all threads but these wait for, without the event loops of libraries in C."""
        return {self.wait_of(pid, thread, skipped="epoll") for thread in _threads(pid) if thread not in but}

    def wait_of(self, pid: int, thread: int, skipped: str = "") -> Wait | None:
        """Return what a thread waits for outside the job, unless it does so in the `skipped` call.

        It is None for a thread that runs, sleeps, or waits for another part of the job.
        """
        folder = Path(f"/proc/{pid}/task/{thread}")
        with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
            number, *arguments = (folder / "syscall").read_text().split()
            call = _name_of_call(int(number))
            # A wait for a disk cannot be interrupted.
            is_interruptible = b"State:\tS" in (folder / "status").read_bytes()
            if is_interruptible and call != skipped:
                return self._wait_in(pid, call, int(arguments[0], 16), int(arguments[1], 16))
        return None

    def _wait_in(self, pid: int, call: str | None, first: int, second: int) -> Wait | None:
        """Tell what a system call waits for, from its first two arguments."""
        if call == "accept":
            return REQUESTS
        if call == "signal":
            return INPUT
        if call == "open":  # A named pipe that nobody writes to yet.
            return OUTSIDE
        waits = {self._wait_on(pid, descriptor) for descriptor in _descriptors(pid, call, first, second)}
        for wait in (REQUESTS, INPUT, OUTSIDE):
            if wait in waits:
                return wait
        return None

    def _wait_on(self, pid: int, descriptor: int) -> Wait | None:
        """Tell what it means to wait for a descriptor to become readable."""
        link = f"/proc/{pid}/fd/{descriptor}"
        status = os.stat(link)
        if stat.S_ISSOCK(status.st_mode):
            return _wait_on_socket(pid, descriptor)
        if stat.S_ISFIFO(status.st_mode):
            is_input = not self._can_write_to(status)
        elif stat.S_ISCHR(status.st_mode):
            is_input = os.readlink(link).startswith(_TERMINALS)
        else:
            is_input = "inotify" in os.readlink(link)
        if is_input:
            return INPUT
        return None

    def _can_write_to(self, pipe: os.stat_result) -> bool:
        """Whether the job itself has the other end of a pipe."""
        if self._own_pipes is None:
            self._own_pipes = _pipes_written_by([self._pid, *self.descendants])
        return (pipe.st_dev, pipe.st_ino) in self._own_pipes


def _descendants_of(pid: int) -> list[int]:
    descendants = Descendants(pid)
    descendants.search()
    return descendants.pids


def _pipes_written_by(pids: list[int]) -> set[tuple[int, int]]:
    """Return the device and the inode of each pipe that one of the processes can write to."""
    found = set()
    for pid in pids:
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                # The permissions of a descriptor's link tell how it was opened.
                if link.lstat().st_mode & stat.S_IWUSR and link.is_fifo():
                    pipe = link.stat()
                    found.add((pipe.st_dev, pipe.st_ino))
    return found


def _threads(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _name_of_call(number: int) -> str | None:
    for name, numbers in _CALLS.get(platform.machine(), {}).items():
        if number in numbers:
            return name
    return None


def _descriptors(pid: int, call: str | None, first: int, second: int) -> list[int]:
    """Return the descriptors that a call waits to read from, given its first two arguments."""
    if call == "read":
        return [first]
    if call == "epoll":
        listing = Path(f"/proc/{pid}/fdinfo/{first}").read_text()
        return [int(found) for found in re.findall(r"tfd:\s*(\d+)", listing)]
    if call == "poll" and first:
        entries = _read_memory(pid, first, _POLL_ENTRY.size * min(second, _MOST_DESCRIPTORS))
        return [descriptor for descriptor, _, _ in _POLL_ENTRY.iter_unpack(entries) if descriptor >= 0]
    if call == "select" and second:
        count = min(first, _MOST_DESCRIPTORS)
        bits = int.from_bytes(_read_memory(pid, second, count // 8 + 1), "little")
        return [descriptor for descriptor in range(count) if bits >> descriptor & 1]
    return []


def _read_memory(pid: int, address: int, length: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        memory.seek(address)
        return memory.read(length)


def _wait_on_socket(pid: int, descriptor: int) -> Wait:
    """Tell a server's wait for requests from a client's wait for an answer."""
    if descriptor == _STDIN:
        return INPUT
    sockets = _sockets_of(pid)
    if descriptor in sockets and _is_a_servers(sockets[descriptor], list(sockets.values())):
        return REQUESTS
    return OUTSIDE


def _sockets_of(pid: int) -> dict[int, Any]:
    """Return psutil's account of each socket by its descriptor, or none if that cannot be had."""
    try:
        import psutil
    except ImportError:
        return {}
    try:
        process: Any = psutil.Process(pid)
        # The second is its name before psutil 6.
        connections = getattr(process, "net_connections", None) or process.connections
        return {socket.fd: socket for socket in connections("all")}
    except psutil.Error:
        return {}


def _is_a_servers(socket: Any, all_sockets: list[Any]) -> bool:
    if isinstance(socket.laddr, str):  # A Unix socket. A pair within the job has no name.
        return bool(socket.laddr)
    served_ports = {other.laddr.port for other in all_sockets if other.status == "LISTEN"}
    return not socket.raddr or socket.laddr.port in served_ports
