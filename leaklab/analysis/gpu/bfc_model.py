"""A model of TensorFlow's BFC allocator. A step's peak alone overrates what fits: blocks cannot span two regions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_FIRST_REGION = 2 << 20
# A free chunk is handed out whole unless it is twice the request, or would waste this much.
_MOST_WASTE = 128 << 20


class Block(NamedTuple):
    """A request, with the numbers of the ops that make it and free it."""

    size: float
    made: int
    freed: int


@dataclass
class _Chunk:
    region: int
    size: float
    freed: float | None = None  # When it is given back; None while it is free.


@dataclass(frozen=True)
class Pool:
    """The allocator as a step begins: `reserved` bytes in regions, `in_use` of them taken for good."""

    limit: int
    reserved: int
    in_use: int
    crowded: bool = False  # The usual steps nearly fill the regions, so another run may well have one more.

    def holds(self, blocks: Iterable[Block]) -> bool:
        """Whether all blocks fit, with either size that the next region may have."""
        ordered = sorted((block for block in blocks if block.size > 0), key=lambda block: block.made)
        largest = max(self._regions(), default=_FIRST_REGION // 2)
        if self.crowded and not Pool(self.limit, self.reserved + 2 * largest, self.in_use).holds(ordered):
            return False
        return all(self._packs(ordered, size) for size in (largest, 2 * largest))

    def _regions(self) -> list[int]:
        if self.reserved >= self.limit:
            return [self.limit]
        # Regions double, so their sum spells them in binary.
        count = round(self.reserved / _FIRST_REGION)
        return [_FIRST_REGION << bit for bit in range(count.bit_length()) if count >> bit & 1]

    def _packs(self, blocks: list[Block], next_region: int) -> bool:
        """Whether every block finds a chunk, in the order in which they are made."""
        chunks = self._free_chunks()
        unreserved = self.limit - max(sum(self._regions()), self.in_use)
        for block in blocks:
            chunks = _released(chunks, block.made)
            fitting = [chunk for chunk in chunks if chunk.freed is None and chunk.size >= block.size]
            if not fitting:
                if block.size > unreserved:
                    return False
                region_size, next_region = _new_region(next_region, block)
                region_size = min(region_size, unreserved)
                unreserved -= region_size
                last_region = max((chunk.region for chunk in chunks), default=-1)
                fitting = [_Chunk(last_region + 1, region_size)]
                chunks += fitting
            _carve(chunks, min(fitting, key=lambda chunk: chunk.size), block)
        return True

    def _free_chunks(self) -> list[_Chunk]:
        """Return what is left of each region, with the bytes in use taken from the first ones."""
        chunks = []
        taken = self.in_use
        for region, size in enumerate(self._regions()):
            chunks.append(_Chunk(region, max(size - taken, 0)))
            taken = max(taken - size, 0)
        return chunks


def _new_region(planned: int, block: Block) -> tuple[int, int]:
    """Return the size of the region that is added for a block, and that planned for the one after it."""
    if planned >= block.size:
        return planned, 2 * planned
    while planned < block.size:
        planned *= 2
    return planned, planned


def _carve(chunks: list[_Chunk], chunk: _Chunk, block: Block) -> None:
    """Give a chunk to a block, and split off the rest if that is worth it."""
    rest = chunk.size - block.size
    if rest >= min(block.size, _MOST_WASTE):
        index = next(index for index, other in enumerate(chunks) if other is chunk)
        chunks.insert(index + 1, _Chunk(chunk.region, rest))
        chunk.size = block.size
    chunk.freed = block.freed


def _released(chunks: list[_Chunk], now: int) -> list[_Chunk]:
    """Free the chunks whose time has come, and merge free neighbours within a region."""
    merged: list[_Chunk] = []
    for chunk in chunks:
        if chunk.freed is not None and chunk.freed < now:
            chunk.freed = None
        if merged and merged[-1].region == chunk.region and merged[-1].freed is None and chunk.freed is None:
            merged[-1].size += chunk.size
        else:
            merged.append(chunk)
    return merged
