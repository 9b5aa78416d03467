"""A holder is weighed on paper, and the figure is that of really emptying it."""

import collections
import functools
import random
import sys
import weakref

import numpy as np
import pytest

from leaklab.watcher.heap import weighing


class Sample:
    def __init__(self, payload):
        self.payload = payload


def filled(seed):
    """A container of arrays, some wrapped, some viewed, some twice in it, and some that another name keeps too."""
    chance, arrays, elsewhere, items = random.Random(seed), [], [], []
    for _ in range(chance.randint(20, 200)):
        array = np.empty(chance.randint(50_000, 400_000), "uint8")
        arrays.append((weakref.ref(array), array.nbytes))
        wrapped = chance.choice([array, array[:10], Sample(array), (1, {"x": array[5:]}), [array, array]])
        items += [wrapped] * chance.choice([1, 1, 2])
        elsewhere += chance.choice([[], [], [], [wrapped], [array[:1]]])
    return chance.choice([list, collections.deque, lambda some: dict(enumerate(some))])(items), arrays, elsewhere


@pytest.mark.parametrize("seed", range(25))
def test_it_is_what_emptying_frees_and_nothing_is_freed(seed):
    container, arrays, elsewhere = filled(seed)
    weighed = weighing.freed_by_emptying(container)
    assert all(array() is not None for array, _ in arrays)
    container.clear()
    freed = sum(size for array, size in arrays if array() is None)
    assert elsewhere
    assert weighed == pytest.approx(freed, rel=0.02)


def test_a_long_container_and_a_memo_are_weighed_too():
    long = [bytes(number % 2 + 400) for number in range(100_000)]
    memo = functools.cache(lambda number: bytes(100_000))
    for number in range(50):
        memo(number)
    assert weighing.freed_by_emptying(long) == pytest.approx(sum(map(sys.getsizeof, long)), rel=0.05)
    assert weighing.freed_by_emptying(memo) == pytest.approx(5_000_000, rel=0.02)
