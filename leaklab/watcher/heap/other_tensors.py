"""Sizes PyTorch's tensors and JAX's arrays, without reading their values or running the user's code."""

from __future__ import annotations

import sys
from typing import Any


def host_bytes(tensor: Any) -> int | None:
    """Return the bytes of a tensor's values. None if they are not in the host's memory, or its shape does not tell."""
    torch = sys.modules.get("torch")
    if torch is not None and issubclass(type(tensor), torch.Tensor):
        return _of_torch(tensor, torch)
    return _of_jax(tensor)


def _of_torch(tensor: Any, torch: Any) -> int | None:
    """It asks the C class with `__torch_function__` off, since a subclass or a mode may do anything there."""
    plain = torch.Tensor.__base__
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:  # Python code then gives its shape.
        return None
    with torch._C.DisableTorchFunction():
        if plain.device.__get__(tensor).type != "cpu" or plain.layout.__get__(tensor) is not torch.strided:
            return None
        # A dimension that was broadcast has no stride, and takes no room.
        elements = 1
        for length, stride in zip(plain.size(tensor), plain.stride(tensor)):
            if stride or not length:
                elements *= length
        return int(elements * plain.element_size(tensor))


def _of_jax(array: Any) -> int | None:
    if array.is_deleted():  # It was donated to a computation.
        return 0
    if any(device.platform != "cpu" for device in array.sharding.device_set):
        return None
    return int(array.aval.size * array.aval.dtype.itemsize)
