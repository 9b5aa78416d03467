"""A model of TensorFlow's BFC allocator. A step's peak alone overrates what fits: blocks cannot span two regions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

_FIRST_REGION = 2 << 20
# A free chunk is handed out whole unless it is twice the request, or would waste this much.
_MOST_WASTE = 128 << 20


class Block(NamedTuple):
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
        """The size of the next region cannot be known from outside, so both that it may have must do."""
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
        chunks, taken = [], self.in_use
        for region, size in enumerate(self._regions()):
            chunks.append(_Chunk(region, max(size - taken, 0)))
            taken = max(taken - size, 0)
        unreserved = self.limit - sum(self._regions()) - taken
        for block in blocks:
            chunks = _released(chunks, block.made)
            fitting = [chunk for chunk in chunks if chunk.freed is None and chunk.size >= block.size]
            if not fitting:
                if block.size > unreserved:
                    return False
                grown = next_region
                while grown < block.size:
                    grown *= 2
                fitting = [_Chunk(chunks[-1].region + 1 if chunks else 0, min(grown, unreserved))]
                chunks += fitting
                unreserved -= int(fitting[0].size)
                next_region = grown if grown > next_region else 2 * grown
            _carve(chunks, min(fitting, key=lambda chunk: chunk.size), block)
        return True


def _carve(chunks: list[_Chunk], chunk: _Chunk, block: Block) -> None:
    rest = chunk.size - block.size
    if rest >= min(block.size, _MOST_WASTE):
        chunks.insert(next(at for at, each in enumerate(chunks) if each is chunk) + 1, _Chunk(chunk.region, rest))
        chunk.size = block.size
    chunk.freed = block.freed


def _released(chunks: list[_Chunk], now: int) -> list[_Chunk]:
    merged: list[_Chunk] = []
    for chunk in chunks:
        if chunk.freed is not None and chunk.freed < now:
            chunk.freed = None
        if merged and merged[-1].region == chunk.region and merged[-1].freed is None and chunk.freed is None:
            merged[-1].size += chunk.size
        else:
            merged.append(chunk)
    return merged
