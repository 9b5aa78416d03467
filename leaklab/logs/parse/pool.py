"""The allocator's state at a failure, from a BFC dump, cuda_malloc_async's statistics or XLA's list of buffers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from leaklab.api.explanation import AllocatorState
from leaklab.logs.parse.patterns import NUMBER, SIZE, parse_bytes, pattern
from leaklab.logs.read.lines import Line

_MOST_SIZES, _MOST_BUFFERS = 2000, 20
_SLICES = 400

_CHUNK = pattern(rf"(InUse|Chunk|Free) at (?:0x)?([0-9a-fA-F]{{1,16}}) (?:next {NUMBER} )?of size ({NUMBER})")
_SAME_SIZE = pattern(rf"(?<!\d)({NUMBER}) Chunks of size ({NUMBER}) total")
_HISTOGRAM_ROW = pattern(rf"^({NUMBER}), ({NUMBER})$")
_OCCUPANCY = re.compile(r"(?:^|[\s\]])([*x_]{100})(?:$|\s)")
_FIGURES = [
    (word, pattern(source))
    for word, source in [
        ("limit:", rf"(?<![\w-])Limit: (?P<limit>{SIZE})(?:$|\s InUse)"),
        ("inuse:", rf"\bInUse: (?P<in_use>{SIZE})"),
        ("maxinuse:", rf"MaxInUse: (?P<peak>{SIZE})"),
        ("numallocs:", rf"NumAllocs: (?P<allocations>{NUMBER})"),
        ("maxallocsize:", rf"MaxAllocSize: (?P<largest_granted>{SIZE})"),
        ("in-use", rf"Sum Total of in-use chunks: (?P<in_use>{SIZE})"),
        ("memory_limit_", rf"(?:allocated_bytes_|in pool): (?P<reserved>{NUMBER}) memory_limit_: (?P<limit>{NUMBER})"),
        ("pool", rf"largest free chunk[a-z\s]{{0,40}}(?P<largest_hole>{SIZE}),.{{0,60}}pool size (?P<reserved>{SIZE})"),
        ("reported", rf"Free memory/Total memory: (?P<card_free>{NUMBER})/(?P<card_total>{NUMBER})"),
        ("preallocated", rf"preallocated temp allocation: (?P<temporaries>{SIZE})"),
        ("parameter", rf"parameter allocation: (?P<parameters>{SIZE})"),
    ]
]
_BUFFER_SIZE = pattern(rf"(?:^|[\s.:\]|])Size: ({SIZE})$")
_BUFFER_OP = pattern(r'op_name="([^"]{1,300})"(?:.{0,99}?source_file="([^"]{1,400})" source_line=(\d{1,7}))?')
_BUFFER_SHAPE = pattern(r"(?:Shape|Subshape): \(?(\w{1,8}\[[\d,]{0,200}\])")
_LIVE_TENSOR = pattern(rf"^ ({SIZE}) from (\S{{1,300}})$")


class Chunk(NamedTuple):
    address: int
    size: int
    in_use: bool


@dataclass
class Buffer:
    size: int
    line: Line
    op: str = ""
    shape: str = ""
    site: tuple[str, int] | None = None


@dataclass
class Pool:
    """Only the first dump of a failure is kept: later ones show the job on its way down."""

    figures: dict[str, int] = field(default_factory=dict)
    lines: dict[str, Line] = field(default_factory=dict)
    counts_by_size: dict[int, int] = field(default_factory=dict)
    buffers: list[Buffer] = field(default_factory=list)
    occupancy: str = ""
    most_chunks: int = 50_000
    _chunks: dict[int, Chunk] = field(default_factory=dict)
    _listing: str = ""

    def read(self, line: Line, lowered: str) -> bool:
        """Take in a line, and say whether it was part of a dump."""
        text = line.text
        open_dump = "largest_granted" not in self.figures
        if "size" in lowered and (match := _CHUNK.search(text)):
            if open_dump and len(self._chunks) < self.most_chunks:
                address = int(match[2], 16)
                self._chunks.setdefault(address, Chunk(address, int(match[3]), match[1] != "Free"))
        elif "chunks" in lowered and (match := _SAME_SIZE.search(text)):
            if open_dump:
                self._count(int(match[2]), int(match[1]))
        elif self._listing == "histogram" and (match := _HISTOGRAM_ROW.search(text)):
            self._count(int(match[1]), int(match[2]))
        elif ("**" in text or "__" in text) and (match := _OCCUPANCY.search(text)):
            self.occupancy = self.occupancy or match[1]
        else:
            return self._read_figures(line, lowered) or self._read_listing(line, lowered)
        return True

    @property
    def chunks(self) -> list[Chunk]:
        """By address, and only if they add up: a dump is often cut short, or mixed with another worker's."""
        chunks = sorted(self._chunks.values())
        in_use = self.figures.get("in_use", 0)
        listed = sum(chunk.size for chunk in chunks if chunk.in_use)
        return chunks if in_use and abs(listed - in_use) <= in_use / 100 else []

    @property
    def reserved(self) -> int | None:
        """What the allocator has taken from the device, in use or not."""
        return self.figures.get("reserved") or sum(chunk.size for chunk in self.chunks) or None

    @property
    def largest_hole(self) -> int | None:
        holes = [chunk.size for chunk in self.chunks if not chunk.in_use]
        return self.figures.get("largest_hole") or max(holes, default=None)

    def fillers(self) -> list[tuple[int, int]]:
        """(size, count) of the live blocks, those that hold most first."""
        return sorted(self.counts_by_size.items(), key=lambda item: -item[0] * item[1])

    def state(self, name: str | None, limit: int | None) -> AllocatorState | None:
        blocks = [{"bytes": each.size, "count": 1, "op": each.op, "shape": each.shape} for each in self.buffers]
        blocks = blocks or [{"bytes": size, "count": count, "op": "", "shape": ""} for size, count in self.fillers()]
        layout = _layout(self.chunks) or [float(cell != "_") for cell in self.occupancy]
        if not (blocks or layout or "in_use" in self.figures):
            return None
        return AllocatorState(
            name, limit, self.figures.get("in_use"), self.reserved, self.largest_hole, layout, blocks[:_MOST_BUFFERS]
        )

    def _count(self, size: int, count: int) -> None:
        # Sizes are listed from small to large, and the large ones matter.
        if len(self.counts_by_size) >= _MOST_SIZES:
            del self.counts_by_size[next(iter(self.counts_by_size))]
        if size and count:
            self.counts_by_size.setdefault(size, count)

    def _read_figures(self, line: Line, lowered: str) -> bool:
        found = False
        for word, figures in _FIGURES:
            if word in lowered and (match := figures.search(line.text)):
                found = True
                for name, value in match.groupdict().items():
                    self.figures.setdefault(name, parse_bytes(value))
                    self.lines.setdefault(name, line)
        return found

    def _read_listing(self, line: Line, lowered: str) -> bool:
        text = line.text
        if "peak buffers" in lowered or "largest program allocations" in lowered or "current usage from" in lowered:
            self._listing = "" if self.buffers else "buffers"
        elif "histogram of current allocation" in lowered:
            self._listing = "" if self.counts_by_size else "histogram"
        elif self._listing != "buffers":
            return False
        elif match := _BUFFER_SIZE.search(text) or _LIVE_TENSOR.search(text):
            self.buffers.append(Buffer(parse_bytes(match[1]), line, match[2] if match.lastindex == 2 else ""))
            if len(self.buffers) > _MOST_BUFFERS:
                self.buffers.pop()
                self._listing = ""
        elif self.buffers and (match := _BUFFER_OP.search(text)):
            self.buffers[-1].op = match[1]
            self.buffers[-1].site = (match[2], int(match[3])) if match[2] else None
        elif self.buffers and (match := _BUFFER_SHAPE.search(text)):
            self.buffers[-1].shape = self.buffers[-1].shape or match[1]
        else:
            return False
        return True


def _layout(chunks: list[Chunk]) -> list[float]:
    total = sum(chunk.size for chunk in chunks)
    if not total:
        return []
    shares, offset = [0.0] * _SLICES, 0
    for chunk in chunks:
        start, end = offset * _SLICES / total, (offset + chunk.size) * _SLICES / total
        offset += chunk.size
        for index in range(int(start), min(int(end) + 1, _SLICES) if chunk.in_use else 0):
            shares[index] += min(end, index + 1) - max(start, index)
    # The smallest live block still splits a hole, so it must show.
    return [max(round(share, 2), 0.01) if share else 0.0 for share in shares]
