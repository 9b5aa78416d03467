"""The sums that a walk of the heap keeps for one object and all that it leads to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from leaklab.watcher.tensorflow.object_kinds import Kind

Key = TypeVar("Key", bound=str)

_NOTHING: Mapping[Any, float] = {}


class Tally:
    """Bytes and numbers of objects.

    They are estimates where a container was sampled, and so not whole numbers.

    A walk makes thousands, most of which have only `bytes`. So the two mappings are replaced and
    never changed, which lets all empty ones be one object.
    """

    __slots__ = ("array_bytes", "bytes", "counts", "device_bytes", "tensor_bytes", "unmeasured", "viewed_bytes")

    def __init__(self) -> None:
        self.bytes: float = 0
        self.array_bytes: float = 0  # The part of `bytes` that is the values of arrays.
        self.tensor_bytes: float = 0  # The part of `bytes` that is the values of tensors.
        self.viewed_bytes: float = 0  # Arrays that are kept alive by much smaller views.
        # `tensor_bytes`, by the name of the device.
        self.device_bytes: Mapping[str, float] = _NOTHING
        self.counts: Mapping[Kind, float] = _NOTHING  # Only some kinds are counted.
        self.unmeasured = False  # Time ran out before some of it was sized.

    def count(self, kind: Kind) -> None:
        """Count one more object of a kind."""
        self.counts = {**self.counts, kind: self.counts.get(kind, 0) + 1}

    def add_tensor_bytes(self, size: int, device: str) -> None:
        """Add the values of one tensor."""
        self.bytes += size
        self.tensor_bytes += size
        self.device_bytes = {**self.device_bytes, device: self.device_bytes.get(device, 0) + size}

    def add(self, other: Tally, times: float = 1) -> None:
        """Add another tally, which may stand for several like it."""
        self.bytes += other.bytes * times
        self.array_bytes += other.array_bytes * times
        self.tensor_bytes += other.tensor_bytes * times
        self.viewed_bytes += other.viewed_bytes * times
        if other.device_bytes:
            self.device_bytes = _summed(self.device_bytes, other.device_bytes, times)
        if other.counts:
            self.counts = _summed(self.counts, other.counts, times)
        if other.unmeasured:
            self.unmeasured = True

    def equals(self, other: Tally) -> bool:
        return (
            self.bytes == other.bytes
            and self.array_bytes == other.array_bytes
            and self.viewed_bytes == other.viewed_bytes
            and self.device_bytes == other.device_bytes
            and self.counts == other.counts
        )


def _summed(first: Mapping[Key, float], second: Mapping[Key, float], times: float) -> dict[Key, float]:
    total = dict(first)
    for key, value in second.items():
        total[key] = total.get(key, 0) + value * times
    return total
