"""Works out the lengths that a graph leaves open, such as the batch, from those of the run's inputs."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterable, NamedTuple, Sequence

from leaklab.watcher.tensorflow import buffers

_WHOLE_NUMBERS = ("int32", "int64")
_MOST_AXES = 8  # A longer vector of whole numbers is data, and no shape.
_STRIDED = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D")


class Sized(NamedTuple):
    """A tensor's shape in one run."""

    shape: list[int]
    open_lengths: list[int]  # Those of `shape` that the graph does not fix.
    is_a_shape: bool = False  # The tensor is small, and was computed from the shape that is given here.
    is_a_guess: bool = False  # Not even its rank is fixed, so the shape is its input's.

    @property
    def elements(self) -> int:
        return _product(self.shape)


def of_input(tensor: Any, fed: list[int] | None, batch: int | None) -> Sized | None:
    """Return the shape of what was fed, or of an iterator's element. None if that is not known."""
    fixed = _fixed_lengths(tensor)
    if fed is not None:
        return Sized(fed, [length for length, known in zip(fed, fixed or [None] * len(fed)) if known is None])
    if fixed is None or None in fixed[1:]:
        return None
    if None not in fixed:
        return _filled(fixed, [])
    if batch is None:
        return None
    return _filled(fixed, [batch])


def of_output(op: Any, tensor: Any, inputs: Sequence[Sized | None]) -> Sized | None:
    """Return the shape of an op's output, or None if its inputs do not tell it."""
    fixed = _fixed_lengths(tensor)
    sources = [source for source in inputs if source and source.open_lengths]
    if _is_about_shapes(op, tensor, fixed) and sources:
        if op.type == "ShapeN":
            sources = list(filter(None, [inputs[tensor.value_index]])) or sources
        return max(sources, key=lambda source: source.elements)._replace(is_a_shape=True)
    if fixed is not None and None not in fixed:
        return _filled(fixed, [])
    if not sources:
        return None
    if fixed is None:
        return max(sources, key=lambda source: source.elements)._replace(is_a_shape=False, is_a_guess=True)
    sized = _like_a_source(fixed, sources)
    first = inputs[0]
    if op.type == "Reshape" and first and not (first.is_a_guess or first.is_a_shape):
        return _reshaped(fixed, sized, first)
    if op.type in _STRIDED:
        strides = op.get_attr("strides")
        lengths = [-(-length // stride) for length, stride, known in zip(sized.shape, strides, fixed) if known is None]
        return _filled(fixed, lengths)
    return sized


def _fixed_lengths(tensor: Any) -> list[int | None] | None:
    if tensor.shape.rank is None:
        return None
    return list(tensor.shape.as_list())


def _is_about_shapes(op: Any, tensor: Any, fixed: list[int | None] | None) -> bool:
    if op.type in buffers.READS_ONLY_THE_SHAPE or op.type == "BroadcastGradientArgs":
        return True
    if tensor.dtype.name not in _WHOLE_NUMBERS or fixed is None or len(fixed) > 1:
        return False
    return all(length is not None and length <= _MOST_AXES for length in fixed)


def _like_a_source(fixed: list[int | None], sources: list[Sized]) -> Sized:
    """Give a tensor the open lengths of the input that is most like it."""
    count = fixed.count(None)
    same_rank = [source for source in sources if len(source.shape) == len(fixed) and not source.is_a_guess]
    if count == len(fixed) and same_rank:  # The gradient of a broadcast loses all its lengths.
        return _filled(fixed, max(same_rank, key=lambda source: source.elements).shape)

    def likeness(source: Sized) -> tuple[bool, int, bool, int]:
        distance = abs(len(source.open_lengths) - count)
        return not source.is_a_guess, -distance, not source.is_a_shape, source.elements

    lengths = max(sources, key=likeness).open_lengths
    return _filled(fixed, lengths + lengths[-1:] * count)  # Attention has its sequence's length twice.


def _reshaped(fixed: list[int | None], guess: Sized, source: Sized) -> Sized:
    """Correct a guess so that it has as many elements as its source."""
    if guess.elements == source.elements:
        return guess
    lengths = [1] * fixed.count(None)
    if len(lengths) > 1 and fixed[-1] is None and source.shape:
        lengths[-1] = source.shape[-1]
    lengths[0] = max(source.elements // max(_filled(fixed, lengths).elements, 1), 1)
    return _filled(fixed, lengths)


def _filled(fixed: list[int | None], lengths: list[int]) -> Sized:
    used = lengths[: fixed.count(None)]
    left = iter(used)
    shape = []
    for length in fixed:
        if length is None:
            length = next(left)
        shape.append(length)
    return Sized(shape, used)


def _product(lengths: Iterable[int]) -> int:
    return functools.reduce(operator.mul, lengths, 1)
