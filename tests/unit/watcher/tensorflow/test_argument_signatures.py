"""Signatures that are read off a trace's arguments, as before TensorFlow 2.12."""

import weakref
from collections import namedtuple

import pytest

from leaklab.watcher.tensorflow.argument_signatures import of_arguments
from leaklab.watcher.tensorflow.signatures import changes_from_closest, described

Pair = namedtuple("Pair", "left right")


class Settings:
    pass


def signature(value):
    return of_arguments(["x"], [value], {})


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        (1, 2, [("x", "value")]),
        ("train", "test", [("x", "value")]),
        ({"rate": 0.1, "depth": 3}, {"rate": 0.2, "depth": 3}, [('x["rate"]', "value")]),
        (Pair(1, [2]), Pair(1, [3]), [("x.right[0]", "value")]),
        ([1], [1, 1], [("x", "structure")]),
        ([1, (2, None)], [1, (2, None)], []),
    ],
)
def test_the_part_that_changed_is_named(before, after, changes):
    found = changes_from_closest([signature(before)], signature(after))
    assert [(change.argument, change.how) for change in found] == changes


def test_arguments_without_a_parameter_and_keywords_are_named():
    assert described(of_arguments(["x"], [1, 2], {"key": "secret"})) == {"x": "1", "args_0": "2", "key": "…"}


def test_an_object_is_told_from_one_that_had_its_address_and_is_not_kept():
    settings = Settings()
    first = signature(settings)
    assert signature(settings) == first
    reference = weakref.ref(settings)
    del settings
    assert reference() is None
    assert signature(Settings()) != first


def test_none_of_the_programs_code_is_run():
    def refuse(*_):
        raise AssertionError

    methods = dict.fromkeys(["__eq__", "__hash__", "__len__", "__iter__", "items", "__getattribute__"], refuse)
    values = [type("Touchy", (base,), methods)() for base in (object, list, dict, tuple)]
    assert described(signature(values)) == {"x[0]": "Touchy"}


def test_a_list_that_contains_itself_ends():
    endless = []
    endless.append(endless)
    assert len(signature(endless)) < 20
