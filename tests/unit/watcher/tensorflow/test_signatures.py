"""How two signatures of a graph trace differ."""

import pytest

from leaklab.watcher.tensorflow.signatures import Leaf, changes_from_closest, described


def tensor(*shape, dtype="float32"):
    return Leaf("tensor", f"{dtype}{list(shape)}", shape, dtype)


def value(number):
    return Leaf("value", str(number), dtype="int", identity=number)


@pytest.mark.parametrize(
    ("before", "after", "how", "python_type", "axes"),
    [
        (tensor(8, 20, 3), tensor(8, 21, 3), "shape", None, [1]),
        (tensor(8, 20), tensor(8, 21, dtype="int32"), "dtype", None, []),
        (tensor(8, 20), tensor(8), "rank", None, []),
        (value(1), value(2), "value", "int", []),
        (value(1), tensor(), "type", None, []),
        (Leaf("object", "Model", identity=1), Leaf("object", "Model", identity=2), "object", None, []),
        (Leaf("structure", "list of 1"), Leaf("structure", "list of 2"), "structure", None, []),
    ],
)
def test_a_change_says_how_the_argument_differs(before, after, how, python_type, axes):
    (change,) = changes_from_closest([{"x": before, "same": value(0)}], {"x": after, "same": value(0)})
    assert (change.argument, change.before, change.after) == ("x", before.text, after.text)
    assert (change.how, change.type, change.axes) == (how, python_type, axes)


def test_the_most_similar_earlier_signature_counts():
    earlier = [{"x": tensor(1), "step": value(2)}, {"x": tensor(5), "step": value(1)}]
    (change,) = changes_from_closest(earlier, {"x": tensor(5), "step": value(3)})
    assert (change.argument, change.before) == ("step", "1")
    assert changes_from_closest([], {"x": tensor(5)}) == []


def test_the_size_of_a_structure_is_not_recorded():
    assert described({"x": Leaf("structure", "list of 1"), "x[0]": tensor(5)}) == {"x[0]": "float32[5]"}
