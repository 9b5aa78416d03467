"""What is read from the model of a running pipeline. The models are made up, in the shape of TensorFlow's."""

from types import SimpleNamespace

import pytest

from leaklab.recording.records import Stage
from leaklab.watcher.tensorflow.dropping_stages import throughputs


def node(name, produced, *inputs, buffered=0):
    return SimpleNamespace(name=name, num_elements=produced, buffered_elements=buffered, children=inputs)


def read(top, *ops):
    nodes = {}

    def number(each):
        each.id = len(nodes) + 1
        nodes[each.id] = each
        each.inputs = [number(child) for child in each.children]
        return each.id

    model = SimpleNamespace(nodes=nodes, output=number(node("Root", 0, top)))
    stages = [Stage(index, op, inputs=[index + 1]) for index, op in enumerate(ops)]
    return list(throughputs(model, stages).values())


def repeated(produced):
    return node("ForeverRepeat", produced, node("Range", 3))


def test_errors_are_counted_below_the_stages_that_hand_them_on():
    top = node("IgnoreErrors", 0, node("ParallelMapV2", 0, repeated(5000), buffered=5000))
    (counts,) = read(top, "ignore_errors", "map", "repeat", "range")

    assert (counts.stage, counts.op, counts.taken, counts.passed) == (0, "ignore_errors", 5000, 0)
    assert counts.passes


def test_a_shuffle_that_fills_counts_as_getting_on():
    def at(filled):
        top = node("IgnoreErrors", 0, node("Shuffle", 0, repeated(filled), buffered=filled))
        return read(top, "ignore_errors", "shuffle", "repeat", "range")[0]

    assert at(5000).held_up != at(6000).held_up


def test_a_stage_inside_an_interleave_is_charged_to_that():
    top = node("Interleave", 0, node("Range", 1), node("Filter", 0, repeated(5000)))
    _, inner = read(top, "interleave", "range")

    assert (inner.stage, inner.op, inner.taken) == (0, "filter", 5000)


@pytest.mark.parametrize(("other", "repeats"), [(repeated(9), True), (node("TFRecord", 9), False)])
def test_passes_are_told_only_if_all_of_the_input_repeats(other, repeats):
    (counts,) = read(node("Filter", 0, node("Zip", 9, repeated(9), other)), "filter", "zip")

    assert bool(counts.passes) == repeats
