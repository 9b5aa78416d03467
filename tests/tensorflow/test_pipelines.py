"""What is recorded of a real pipeline."""

import pytest

from tests.support.recordings import records


def test_a_real_cache_is_unwritten_until_its_first_pass_ends(preloaded, tmp_path):
    source = """
        import tensorflow as tf

        data = tf.data.Dataset.range(50).cache("numbers")
        for _ in data.batch(2):
            pass
        for _ in data.batch(5):
            pass
    """
    pipelines = records(preloaded.watch(tmp_path, source).recording, "pipeline")
    caches = {stage["per_step"]: stage for pipeline in pipelines for stage in pipeline["stages"] if stage["on_disk"]}
    assert {batch: stage.get("unwritten", False) for batch, stage in caches.items()} == {2: True, 5: False}


def caches_by_line(recording):
    pipelines = records(recording, "pipeline")
    return {stage["site"][1]: stage for each in pipelines for stage in each["stages"] if stage["op"] == "cache"}


def test_the_length_of_a_cache_of_files_is_estimated(preloaded, tmp_path):
    source = """
        import tensorflow as tf

        for name, packing in [("a.plain", ""), ("b.plain", ""), ("a.packed", "GZIP")]:
            with tf.io.TFRecordWriter(name, packing) as writer:
                for _ in range(500):
                    writer.write(tf.io.serialize_tensor(tf.random.uniform([500])).numpy())
        with open("lines", "w") as file:
            file.write("a line\\n" * 90_000)
        plain = tf.data.Dataset.list_files("*.plain")
        for data in [
            tf.data.TFRecordDataset(["a.plain", "b.plain"]).batch(10).cache(),  # <-
            plain.shard(2, 0).interleave(tf.data.TFRecordDataset).cache(),  # <-
            plain.flat_map(lambda name: tf.data.TFRecordDataset(name).take(3)).cache(),  # <-
            tf.data.TFRecordDataset("a.packed", "GZIP").cache(),  # <-
            tf.data.TextLineDataset("lines").cache(),  # <-
        ]:
            next(iter(data))
    """
    outcome = preloaded.watch(tmp_path, source)
    caches = caches_by_line(outcome.recording)
    lengths = [caches[line]["capacity"] for line in outcome.marked_lines]
    assert lengths == [100, 500, None, pytest.approx(500, rel=0.05), 90_000]


def test_what_tensorflow_leaves_out_of_a_stages_bytes(preloaded, tmp_path):
    source = """
        import tensorflow as tf
        import leaklab

        numbers = tf.data.Dataset.range(1000)
        def rows(length):
            return tf.RaggedTensor.from_row_lengths(tf.zeros([length]), [length])
        def zeros_as_sparse(_):
            return tf.SparseTensor(tf.zeros([500, 1], tf.int64), tf.zeros([500]), [500])
        datasets = [
            numbers.map(lambda _: rows(5000)).cache(),  # <-
            numbers.map(zeros_as_sparse).cache(),  # <-
            numbers.map(lambda n: rows(5000 + n % 2)).cache().map(lambda row: row.to_tensor()),  # <-
            numbers.map(lambda n: tf.strings.as_string(n, width=9000)).unique(),  # <-
        ]
        iterators = [iter(data) for data in datasets]
        for _ in range(30):
            for iterator in iterators:
                next(iterator)
            leaklab.step()
    """
    outcome = preloaded.watch(tmp_path, source)
    stages = [stage for each in records(outcome.recording, "pipeline") for stage in each["stages"]]
    holders = {stage["site"][1]: str(stage["id"]) for stage in stages if stage["op"] in ("cache", "unique")}
    ragged, sparse, varying, unique = (holders[line] for line in outcome.marked_lines)
    last = [sample for sample in records(outcome.recording, "sample") if varying in sample.get("guessed_elements", {})][
        -1
    ]
    each = {stage: held / elements for stage, (held, elements) in last["stages"].items() if elements}
    assert [each[ragged], each[sparse], each[unique]] == pytest.approx([20_000, 6_000, 9_000], rel=0.05)
    assert last["guessed_elements"][varying] == pytest.approx(20_000, rel=0.25)
