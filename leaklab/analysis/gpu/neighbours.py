"""How much of a card other processes hold, and whether that is why a request was refused."""

from __future__ import annotations

from leaklab.analysis import thresholds
from leaklab.recording import records
from leaklab.recording.contents import Recording, latest


def held_by_others(card: records.Card, recording: Recording) -> int:
    """Return the least that other processes hold of a card."""
    if card.own:
        return card.used - card.own
    if card.sizes == [None]:  # This process has a context there, so it is the one that is listed.
        return 0
    devices = [device for device in latest(recording.devices) if device.id in card.devices]
    if not devices:
        return 0
    most = sum(_most_reserved(device, recording) for device in devices) + thresholds.CUDA_CONTEXT
    sizes = [size for size in card.sizes if size is not None]
    if len(sizes) == len(card.sizes):  # One of them is this process.
        most = max((size for size in sizes if size <= most), default=min(sizes, default=most))
    return max(card.used - most, 0)


def limit_of(device: records.Device, card: records.Card | None, recording: Recording) -> int:
    """Return the most that a device's allocator can hand out. Only the card bounds `cuda_malloc_async`."""
    if not (device.is_async and card):
        return device.limit
    return max(device.limit, card.total - held_by_others(card, recording) - thresholds.CUDA_CONTEXT)


def are_in_the_way(failure: records.Exhaustion, device: records.Device | None, card: records.Card, held: int) -> bool:
    """Whether the `held` bytes of other processes are why a request was refused.

    They are not while the card has room: the limit is then one that the program has set itself.
    """
    request = failure.bytes or 0
    needed = (failure.in_use or 0) + request
    if held < thresholds.SHARED_CARD_SHARE * card.total or needed > card.total:
        return False
    free = card.total - card.used
    left_by_tensorflow = thresholds.CARD_LEFT_FREE_SHARE * card.total + thresholds.CUDA_CONTEXT
    if device is None or device.is_async:
        return free < request + left_by_tensorflow
    limit_is_all_that_was_free = card.total - held - device.limit < left_by_tensorflow + thresholds.CUDA_CONTEXT
    if device.at_once:
        return free < left_by_tensorflow
    if needed > device.limit:
        return limit_is_all_that_was_free
    return free < request + left_by_tensorflow


def _most_reserved(device: records.Device, recording: Recording) -> int:
    """Return the most that TensorFlow can have taken from the card for a device."""
    if device.at_once:
        return device.limit
    peaks = [sample.devices[device.id].peak for sample in recording.samples if device.id in sample.devices]
    peaks += [usage.peak for usage in recording.usages if usage.device == device.id]
    peaks += [error.peak or error.in_use or 0 for error in recording.exhaustions if error.device == device.id]
    grown = thresholds.RESERVED_TIMES_THE_PEAK * max(peaks, default=device.limit)
    if device.is_async:
        return grown
    return min(grown, device.limit)
