"""Questions that need all the objects that the collector knows: instances of a class, types and live tensors."""

from __future__ import annotations

import gc
import heapq
import inspect
import itertools
import sys
import types
import typing
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from leaklab.recording.records import LiveTensor, TensorCounts
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.atomic import at_once, effect_of, result_of
from leaklab.watcher.tensorflow import objects

MOST_BLOCKS = 2_500_000  # About 700,000 tracked objects, which take 0.1 s to list and sort.

# Each tensor that is sized takes some microseconds.
_MOST_TENSORS_COUNTED = 5000  # Of more, an even sample stands for all.
_MOST_TENSORS_COMPARED = 20_000


def _cell_type() -> type:
    """Return `types.CellType`, which Python 3.7 does not name."""
    variable = None
    closure: Any = (lambda: variable).__closure__
    return type(closure[0])


# Two thirds of the heap, and seldom of interest.
_UNCOUNTED = (
    *(tuple, types.FunctionType, _cell_type(), types.BuiltinFunctionType, weakref.ReferenceType),
    *(inspect.Parameter, inspect.Signature, typing.ForwardRef, types.MappingProxyType, types.GetSetDescriptorType),
)


def too_many() -> bool:
    """Whether listing all objects would hold the program up for too long."""
    return sys.getallocatedblocks() > MOST_BLOCKS


def objects_where(is_wanted: Callable[[type], object]) -> list[Any]:
    """Return the objects whose type is wanted.

    `is_wanted` must be written in C, so that no other thread runs while all objects are held. A
    thread that is filling a tuple fails with SystemError if it finds a second reference to it.
    """
    everything: list[Any] = []
    fill: Iterator[Any] = filter(None, map(everything.extend, result_of(gc.get_objects)))
    chosen = itertools.compress(everything, map(is_wanted, map(type, everything)))
    empty = effect_of(everything.clear)
    return list(itertools.chain(fill, chosen, empty))


def type_counts() -> dict[str, int]:
    """Count the objects of each type.

    It holds only their types, so no thread's object outlives its turn.
    """
    every_object = itertools.chain.from_iterable(result_of(gc.get_objects))
    classes = at_once(map(type, every_object))
    by_id = dict(zip(map(id, classes), classes))  # A metaclass may refuse to hash its classes.
    uncounted = set(map(id, _UNCOUNTED))
    counts: Counter[str] = Counter()
    for key, count in Counter(map(id, classes)).items():
        if key not in uncounted and not _is_leaklabs(by_id[key]):
            counts[by_id[key].__name__] += count
    return dict(counts)


def _is_leaklabs(cls: type) -> bool:
    """Whether a class is leaklab's own. A record's class may have the same name as one of the user's."""
    module = vars(type)["__dict__"].__get__(cls).get("__module__")  # Not through a metaclass, which may run code.
    return type(module) is str and module.startswith("leaklab.") and not module.startswith("leaklab.demos.")


def count_tensors(tensors: list[Any]) -> dict[str, TensorCounts]:
    """Return the number and the bytes of these tensors, by device."""
    stride = len(tensors) // _MOST_TENSORS_COUNTED + 1
    numbers: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for tensor in tensors[::stride]:
        device = objects.tensor_device(tensor)
        numbers[device] += stride
        sizes[device] += stride * objects.tensor_bytes(tensor)
    return {device: TensorCounts(numbers[device], sizes[device]) for device in numbers}


def largest_tensors(device: str, most: int) -> list[LiveTensor]:
    """Describe the largest live tensors on a device."""
    tensors = objects_where({objects.tensor_type()}.__contains__)[-_MOST_TENSORS_COMPARED:]
    on_device = (tensor for tensor in tensors if objects.tensor_device(tensor) == device)
    largest = []
    for tensor in heapq.nlargest(most, on_device, key=objects.tensor_bytes):
        size = objects.tensor_bytes(tensor)
        if size:
            largest.append(LiveTensor(list(tensor.shape), tensor.dtype.name, size))
    return largest


def user_classes() -> set[type]:
    """Return the classes of the user's modules, but for those whose metaclass has its own way to hash them."""
    modules = set(user_code.user_modules())
    found = set()
    seen = set()
    waiting: list[type] = [object]
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.pop())
        for cls in subclasses:
            if id(cls) in seen:
                continue
            seen.add(id(cls))
            waiting.append(cls)
            module = vars(cls).get("__module__")
            if type(module) is str and module in modules and type(cls).__hash__ is type.__hash__:
                found.add(cls)
    return found
