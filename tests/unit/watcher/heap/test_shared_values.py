"""An array counts once, however many members, views and containers lead to it."""

import itertools
import random
from collections import deque, namedtuple

import numpy as np
import pytest

from leaklab.watcher.heap import holders, sampling, shared_values, sizing
from leaklab.watcher.heap.holders import Root

Transition = namedtuple("Transition", "state action next_state")


class Stack:
    def __init__(self, frames):
        self.frames = frames


def one_array_again_and_again(arrays, _):
    return [[(arrays[0], index) for index in range(len(arrays))]], arrays[:1]


def a_few_arrays_in_any_order(arrays, chance):
    few = arrays[:10]
    return [few + [{"image": chance.choice(few)} for _ in arrays]], few


def overlapping_transitions(arrays, _):
    return [deque(map(Transition, arrays, range(len(arrays)), arrays[1:]))], arrays


def stacked_frames(arrays, _):
    stacks = [Stack(arrays[index : index + 4]) for index in range(len(arrays) - 3)]
    return [list(itertools.pairwise(stacks))], arrays


def a_ring_that_is_partly_filled(arrays, _):
    return [list(itertools.pairwise(arrays)) + [None] * 3 * len(arrays)], arrays


def rows_of_batches(arrays, _):
    batches = arrays[: len(arrays) // 8]
    return [[batch[start::8] for batch in batches for start in range(8)]], batches


def rows_of_a_few_large_files(arrays, _):
    files = [np.empty((len(arrays), 100), "uint8") for _ in range(4)]
    return [[row for file in files for row in file]], files


def views_of_one_base(arrays, _):
    return [{index: arrays[0][index % 7 :] for index in range(len(arrays))}], arrays[:1]


def two_keepers(arrays, chance):
    keepers = [
        list(arrays),
        [(array, 0.5, "a") for array in arrays],
        {index: {"input": array} for index, array in enumerate(arrays[: -chance.randint(1, 9)])},
    ]
    return chance.sample(keepers, 2), arrays


def episodes(arrays, _):
    steps = list(itertools.pairwise(arrays))
    return [[steps[start : start + 8] for start in range(0, len(steps), 8)]], arrays


def nothing_shared(arrays, _):
    return [[(array, index) for index, array in enumerate(arrays)]], arrays


def array_bytes_in(containers):
    roots = [Root(f"container{index}", container) for index, container in enumerate(containers)]
    found = holders.survey([roots], sizing.Sizer(seconds=60))
    return [holder.tally.array_bytes for holder in found if holder.parent is None]


@pytest.mark.parametrize("is_too_long_to_list", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        one_array_again_and_again,
        a_few_arrays_in_any_order,
        overlapping_transitions,
        stacked_frames,
        a_ring_that_is_partly_filled,
        rows_of_batches,
        rows_of_a_few_large_files,
        views_of_one_base,
        two_keepers,
        episodes,
        nothing_shared,
    ],
)
def test_the_holders_add_up_to_the_true_size(build, is_too_long_to_list, monkeypatch):
    if is_too_long_to_list:
        monkeypatch.setattr(shared_values, "_MOST_REFERENCES", 1000)
        monkeypatch.setattr(sampling, "MOST_LISTED", 500)
    for seed in range(4):
        chance = random.Random(seed)
        usual = chance.choice([64, 1000])
        lengths = [usual + chance.randrange(usual // 4) for _ in range(chance.randint(200, 1500))]
        containers, owners = build([np.empty(length, "uint8") for length in lengths], chance)
        true_bytes = sum(array.nbytes for array in owners)
        del owners
        assert sum(array_bytes_in(containers)) == pytest.approx(true_bytes, rel=0.08), seed


def test_of_two_keepers_the_first_has_it_all():
    arrays = [np.empty(1000, "uint8") for _ in range(500)]
    containers = [[(array,) for array in arrays], [[array] for array in arrays[7:]]]
    assert array_bytes_in(containers) == [500_000, 0]


@pytest.mark.parametrize(("rows_kept", "viewed_bytes"), [(2, 100 * 32_000), (32, 0)])
def test_a_base_is_kept_for_the_sake_of_its_views_only_if_they_leave_most_of_it_out(rows_kept, viewed_bytes):
    batches = [np.empty((32, 1000), "uint8") for _ in range(100)]
    rows = [row for batch in batches for row in batch[:rows_kept]]
    assert sizing.Sizer(seconds=60).measure(rows).viewed_bytes == pytest.approx(viewed_bytes)
