"""Gives each native frame of a capture its library and a short name.

memray's records name only the function. The addresses, and where each library lay, are in its dump of the capture.
"""

from __future__ import annotations

import bisect
import functools
import os
import re
from typing import Any, Iterator

from leaklab.recording.records import NativeFrame

_FRAME = re.compile(rb"NATIVE_FRAME_ID ip=(\S+) index=(\d+)")
_LIBRARY = re.compile(rb"SEGMENT_HEADER filename=(.*) num_segments=\d+ addr=(\S+)")
_SEGMENT = re.compile(rb"SEGMENT (\S+) (\w+)")

_MOST_FRAMES = 400  # Of one stack.
_LONGEST_NAME = 120
_NAMELESS = re.compile(r"<unknown>|\w+::\$_")  # The second is a lambda outside any function.
_OPERATOR = re.compile(r"operator ?(\(\)|[<>=-]+)")
_QUALIFIER = re.compile(r" (?:const\b|&+)")
_LAMBDA_OR_COPY = re.compile(r"::::|::\$_|::'|\.")
_INNERMOST_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")


@functools.lru_cache(maxsize=None)
def short_name(symbol: str) -> str:
    """Return a demangled name without its types: `a::B<int>::c(long) const` becomes `a::B::c`."""
    if _NAMELESS.match(symbol):
        return ""
    name = _OPERATOR.sub("operator", symbol.replace("(anonymous namespace)::", ""))
    count = 1
    while count:
        name, count = _INNERMOST_BRACKETS.subn("", name)
    name = _QUALIFIER.sub("", name).replace("operator ", "operator_")
    name = (name.split() or [""])[-1]  # A template's name begins with the type that it returns.
    # A lambda counts as the function that it stands in, and a compiler's copy as its original.
    return _LAMBDA_OR_COPY.split(name)[0][:_LONGEST_NAME]


class Symbols:
    """The native frames of one capture."""

    def __init__(self, path: str) -> None:
        self._calls: list[tuple[int, int]] = []  # An address, and the number of its caller. They count from 1.
        self._frames: dict[int, list[NativeFrame]] = {}  # By address. Inlined functions share one.
        segments = set()
        library = ""
        base = 0
        for line in _dump_of(path):
            if not line.startswith((b"NATIVE", b"SEGMENT")):
                continue
            found = _FRAME.match(line)
            if found:
                self._calls.append((_address(found[1]), int(found[2])))
            found = _LIBRARY.match(line)
            if found:
                library = os.path.basename(found[1].decode(errors="replace"))
                base = _address(found[2])
            found = _SEGMENT.match(line)
            if found:
                start = base + _address(found[1])
                segments.add((start, start + int(found[2], 16), library))
        if not (self._calls and segments):
            raise ValueError("memray's dump has no native frames")
        self._segments = sorted(segments)

    def frames_of(self, record: Any) -> list[NativeFrame]:
        """Return the frames of one of memray's records, innermost first."""
        frames = []
        number = record.native_stack_id
        for depth in range(_MOST_FRAMES):
            if not number:
                break
            address, number = self._calls[number - 1]
            if address not in self._frames:
                # memray's limit counts addresses, so this is what one more address adds.
                symbols = record.native_stack_trace(depth + 1)[len(record.native_stack_trace(depth)) :]
                library = self._library_at(address)
                names = [short_name(symbol) for symbol, _, _ in symbols] or [""]
                self._frames[address] = [NativeFrame(library, name) for name in names]
            frames += self._frames[address]
        return frames

    def _library_at(self, address: int) -> str:
        index = bisect.bisect(self._segments, (address + 1,)) - 1
        if index < 0 or address >= self._segments[index][1]:
            return ""
        return self._segments[index][2]


def _address(text: bytes) -> int:
    if text == b"(nil)":
        return 0
    return int(text, 16)


def _dump_of(path: str) -> Iterator[bytes]:
    """Yield the lines that memray prints of a capture. It prints from C, so a child does that, into a pipe."""
    import ctypes

    import memray

    capture = os.open(path, os.O_RDONLY)
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(reading)
            os.dup2(writing, 1)
            memray.dump_all_records(f"/proc/self/fd/{capture}")
            ctypes.CDLL(None).fflush(None)
        finally:
            os._exit(0)
    os.close(writing)
    os.close(capture)
    with open(reading, "rb") as lines:
        yield from lines
    os.waitpid(child, 0)
