"""Chooses what to read of a long log: its start, its end, and what lies around a sign of trouble in between."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

# Reading costs by the line as well as by the byte, so these are in bytes plus _LINE_COST a line.
_HEAD, _TAIL, _EACH_MARKER = 2_000_000, 8_000_000, 1_000_000
_LINE_COST = 60
_LONGEST_LINE = 4000

# Each marker costs one pass over the log, and a long one passes faster. The number is how many bytes around it count.
_MARKERS = {
    b"ut of memory": 0,
    b"exceeds 10% of": 0,
    b"tf.function retracing": 0,
    b"huffle buffer": 0,
    b"_OUT_OF_MEMORY": 0,
    b" MB memory": 0,
    b"Killed": 2000,
    b"oom-kill": 2000,
    b"std::bad_alloc": 2000,
    b"allocation summary follows": 20_000,
    b"MaxAllocSize:": 20_000,
    b"OOM when allocating": 20_000,
    b"most recent call last": 20_000,
}


class Excerpts:
    """Yields (number of the first line, text), in order and in bounded memory."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = blocks
        self._allowance = dict.fromkeys(_MARKERS, _EACH_MARKER)
        self._searched: tuple[int, int] | None = None

    def __iter__(self) -> Iterator[tuple[int, str]]:
        tail: deque[tuple[int, bytes, int]] = deque()
        number, in_head, in_tail = 1, 0, 0
        for block in _whole_lines(self._blocks):
            newlines = block.count(b"\n")
            cost = len(block) + _LINE_COST * (newlines + (block.count(b"\r") if b"\r" in block else 0))
            if in_head < _HEAD:
                in_head += cost
                yield number, _decoded(block)
            else:
                tail.append((number, block, cost))
                in_tail += cost
            while tail and in_tail - tail[0][2] > _TAIL:
                first, passed, passed_cost = tail.popleft()
                in_tail -= passed_cost
                self._searched = (self._searched[0] if self._searched else first, tail[0][0])
                yield from self._around_markers(first, passed)
            number += newlines
        for first, block, _ in tail:
            yield first, _decoded(block)

    def notes(self) -> list[str]:
        if not self._searched:
            return []
        first, last = self._searched
        note = f"The log is long, so lines {first:,} to {last:,} were only searched for signs of trouble."
        if min(self._allowance.values()) <= 0:
            note += " Some signs repeat there too often to read them all, so counts and largest sizes are lower bounds."
        return [note]

    def _around_markers(self, number: int, block: bytes) -> Iterator[tuple[int, str]]:
        done = 0
        for start, end in sorted(span for marker in _MARKERS for span in self._spans(marker, block)):
            start = max(start, done)
            if start < end:
                number += block.count(b"\n", done, start)
                yield number, _decoded(block[start:end])
                number += block.count(b"\n", start, end)
                done = end

    def _spans(self, marker: bytes, block: bytes) -> Iterator[tuple[int, int]]:
        end, reach = 0, _MARKERS[marker]
        while self._allowance[marker] > 0 and (found := block.find(marker, end)) >= 0:
            low, high = max(found - reach, 0), found + len(marker) + reach
            earliest = max(low - _LONGEST_LINE, 0)
            start = block.rfind(b"\n", earliest, low) + 1 or earliest
            end = block.find(b"\n", high, high + _LONGEST_LINE) + 1 or min(high + _LONGEST_LINE, len(block))
            lines = block.count(b"\n", start, end) + block.count(b"\r", start, end)
            self._allowance[marker] -= end - start + _LINE_COST * lines
            yield start, end


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        cut = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1 or len(block)
        yield rest + block[:cut]
        rest = block[cut:]
    yield rest


def _decoded(block: bytes) -> str:
    return block.decode("utf-8", "replace")
