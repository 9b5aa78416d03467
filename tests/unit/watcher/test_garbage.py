"""Garbage is found and weighed by reference counts, whatever its class, and none of it is freed."""

import gc
import random
import weakref

import pytest

from leaklab.watcher.heap import unreachable, weighing

PAYLOAD = 100_000


class Node:
    pass


@pytest.fixture(autouse=True)
def collector_off():
    gc.disable()
    gc.collect(0)
    yield
    gc.enable()


def weigh():
    return weighing.freed_by_collecting(unreachable.among_the_newest(gc.get_count()[0] + 100))


def drop_a_dict(payload):
    record = {"payload": payload}
    record["self"] = record


def drop_a_closure(payload):
    def again():
        return again, payload


def drop_a_failure(payload):
    try:
        raise ValueError(payload)
    except ValueError as error:
        kept_by_its_own_frame = error  # noqa: F841


@pytest.mark.parametrize("drop", [drop_a_dict, drop_a_closure, drop_a_failure])
def test_garbage_of_no_class_of_the_users_is_weighed(drop):
    for _ in range(20):
        drop(bytearray(PAYLOAD))
    assert weigh() == pytest.approx(20 * PAYLOAD, rel=0.05)


def test_what_the_program_keeps_too_is_not_weighed_with_the_garbage():
    kept = [bytearray(PAYLOAD) for _ in range(20)]
    for payload in kept:
        drop_a_dict(payload)
    assert weigh() < PAYLOAD


@pytest.mark.parametrize("seed", range(10))
def test_it_finds_just_what_a_collection_frees(seed):
    rng = random.Random(seed)
    nodes = [Node() for _ in range(60)]
    for index in range(len(nodes)):
        nodes[index].links = (nodes[index], *rng.sample(nodes, rng.randrange(2)))
    references = list(map(weakref.ref, nodes))
    addresses = list(map(id, nodes))
    del nodes[5:]

    found = {id(thing) for thing in unreachable.among_the_newest(1000) if type(thing) is Node}
    assert all(reference() for reference in references)
    gc.collect(0)
    freed = {address for address, reference in zip(addresses, references, strict=True) if reference() is None}
    assert freed
    assert found & set(addresses) == freed
