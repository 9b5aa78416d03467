"""Holders through a series of censuses."""

import random

import pytest

from leaklab.analysis import holders
from leaklab.recording import records


def census(length, size, partial=False):
    return records.Census(holders=[records.Holder("figures", None, "dict", size, length)], partial=partial)


def test_a_census_that_ran_out_of_time_does_not_shrink_a_container():
    censuses = [(10, census(2, 8_000_000)), (20, census(4, 16_000_000)), (100, census(20, 9_000_000, partial=True))]
    [holder] = holders.growing(censuses)
    assert holder.bytes.last == 80_000_000


def test_a_container_that_really_shrank_is_left_so():
    censuses = [(10, census(2, 8_000_000)), (20, census(4, 16_000_000)), (100, census(20, 9_000_000))]
    assert holders.follow(censuses)["figures"].bytes.last == 9_000_000


def noisy(seed, level, sized):
    """Twenty censuses of a value that is replaced by one of another size, on top of `level(census number)` items."""
    chance = random.Random(seed)
    items = [level(number) + chance.randint(1, 100) for number in range(20)]
    return [(10 * number, census(count if sized else 0, 100_000 * count)) for number, count in enumerate(items)]


@pytest.mark.parametrize("sized", [True, False])
def test_a_value_that_only_varies_in_size_does_not_grow(sized):
    assert not [seed for seed in range(200) if holders.growing(noisy(seed, lambda number: 0, sized))]


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("level", [lambda n: 20 * n, lambda n: 100 * max(n - 15, 0)], ids=["throughout", "late"])
def test_a_value_that_grows_while_it_varies_does_grow(level, sized):
    assert all(holders.growing(noisy(seed, level, sized)) for seed in range(200))
