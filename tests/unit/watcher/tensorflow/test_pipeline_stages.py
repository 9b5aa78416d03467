"""The lengths of datasets and the contents of their stages, on stand-ins for TensorFlow's objects."""

import pytest

from leaklab.recording.records import Stage
from leaklab.watcher.tensorflow.pipelines import ENDLESS, most_elements
from leaklab.watcher.tensorflow.running_stages import Flow, RunningStage, bytes_each_nearby, contents_by_stage


def dataset(name, *inputs, **settings):
    made = type(f"_{name}Dataset", (), {"_inputs": lambda _: inputs})()
    vars(made).update({f"_{setting}": value for setting, value in settings.items()})
    return made


TEN = dataset("Range", start=0, stop=10, step=1)
COUNTER = dataset("Range", start=0, stop=2**63 - 1, step=1)
UNKNOWN = dataset("TFRecord")


@pytest.mark.parametrize(
    ("made", "most"),
    [
        (dataset("ParallelMap", TEN), 10),
        (dataset("Batch", TEN, batch_size=4), 3),
        (dataset("Batch", COUNTER, batch_size=4), ENDLESS),
        (dataset("Batch", UNKNOWN, batch_size=4), None),
        (dataset("Take", UNKNOWN, count=5), 5),
        (dataset("Take", TEN, count=50), 10),
        (dataset("Take", TEN, count=-1), 10),
        (dataset("TakeWhile", COUNTER), None),
        (dataset("Repeat", TEN, count=3), 30),
        (dataset("Repeat", UNKNOWN, count=-1), ENDLESS),
        (dataset("Skip", TEN, count=12), 0),
        (dataset("Shard", TEN, num_shards=3), 4),
        (dataset("Zip", COUNTER, UNKNOWN, TEN), 10),
        (dataset("Zip", COUNTER, UNKNOWN), None),
        (dataset("Concatenate", TEN, TEN), 20),
        (dataset("FlatMap", TEN), None),
    ],
)
def test_the_length_of_a_dataset_is_bounded_without_running_it(made, most):
    assert most_elements(made) == most


def contents(ops, running):
    """Each op that holds something, with its bytes."""
    stages = [Stage(index, op) for index, op in enumerate(ops)]
    nodes = [RunningStage(kind, size, 1) for kind, size in running]
    return [(ops[index], held.bytes) for index, held in contents_by_stage(stages, nodes).items()]


def test_buffers_are_paired_in_order():
    running = [("other", 0), ("prefetch", 1), ("shuffle", 2), ("cache", 3), ("shuffle", 4)]
    ops = ["prefetch", "shuffle", "cache", "shuffle", "range"]
    assert contents(ops, running) == [("prefetch", 1), ("shuffle", 2), ("cache", 3), ("shuffle", 4)]


def test_the_prefetch_that_tensorflow_adds_holds_what_the_last_batch_made():
    running = [("other", 0), ("prefetch", 5), ("other", 0), ("prefetch", 7)]
    assert contents(["batch", "prefetch", "range"], running) == [("batch", 5), ("prefetch", 7)]


def test_the_added_prefetch_is_charged_to_nobody_behind_a_buffer():
    running = [("other", 0), ("prefetch", 5), ("shuffle", 9)]
    assert contents(["shuffle", "map", "range"], running) == [("shuffle", 9)]


def test_an_interleave_holds_what_its_inner_pipelines_do():
    node = RunningStage("interleave", 1, 1, inner=[RunningStage("shuffle", 100, 10)])
    assert contents_by_stage([Stage(7, "flat_map")], [node]) == {7: (101, 11)}


@pytest.mark.parametrize(("counted", "held"), [(100 * 256, 100 * 9000), (100 * 8000, 100 * 8000)])
def test_strings_that_an_allocator_leaves_out_are_as_large_as_those_given_out(counted, held):
    node = RunningStage("shuffle", counted, 100, given=Flow(50 * 9000, 50))
    assert contents_by_stage([Stage(7, "shuffle")], [node]) == {7: (held, 100)}


@pytest.mark.parametrize(("joined", "waiting"), [(4, 60), (None, 0)])
def test_a_group_by_window_holds_what_it_has_not_given_out(joined, waiting):
    node = RunningStage("group_by_window", 0, 0, given=Flow(40_000, 10), upstream=[Flow(100_000, 100)])
    assert contents_by_stage([Stage(7, "group_by_window", joined=joined)], [node])[7].elements == waiting


def test_a_ragged_element_is_guessed_from_the_nearest_stage_that_is_counted():
    handles = Flow(100 * 64, 100)
    parsed_from = [Flow(400 * 64, 400), Flow(400 * 3000, 400), Flow(400 * 90_000, 400)]
    shuffle = RunningStage("shuffle", 300 * 64, 300, given=handles, upstream=parsed_from, downstream=[handles])
    assert bytes_each_nearby(shuffle) == 3000
