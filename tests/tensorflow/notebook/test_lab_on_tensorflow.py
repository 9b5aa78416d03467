"""A pipeline's threads work on while the Lab pauses, which must neither fake a leak nor hide one."""

import pytest

from tests.support.recordings import records


def test_a_prefetching_pipeline_neither_fakes_a_leak_nor_hides_one(kernel):
    kernel.run("""\
import tensorflow as tf
batches = iter(tf.data.Dataset.range(10**6).map(lambda n: tf.fill([125_000], n)).prefetch(2))
healthy = leaklab.Lab(batches)
display(healthy)
healthy.run(30)
kept = []
leaking = leaklab.Lab(lambda: kept.append(next(batches)))
display(leaking)
leaking.run(30)
""")
    assert kernel.value("healthy.result.verdict, leaking.result.verdict") == ("steady", "leak")
    assert kernel.value("leaking.result.bytes_per_step") == pytest.approx(1_000_000, rel=0.15)
    assert kernel.value("leaking.result.findings[0].holder") == "kept"


def test_a_sessions_prefetch_hides_no_leak(kernel):
    kernel.run("""\
import tensorflow.compat.v1 as tf

def slowly(n):
    return tf.fill([250_000], tf.sort(tf.random.normal([50_000]))[0])

with tf.Graph().as_default():
    data = tf.data.Dataset.range(10**6).map(slowly)
    batch = tf.data.make_one_shot_iterator(data.prefetch(2)).get_next()
    session = tf.Session()
kept = []
lab = leaklab.Lab(lambda: kept.append(session.run(batch)))
lab.run(30)
""")
    assert kernel.value("lab.result.verdict, lab.result.findings[0].holder") == ("leak", "kept")
    assert kernel.value("lab.result.bytes_per_step") == pytest.approx(1_000_000, rel=0.15)


def test_what_a_busy_pipeline_allocates_in_the_pauses_does_not_add_up(kernel, tmp_path):
    kernel.run("""\
import os, tempfile
import tensorflow as tf
tempfile.tempdir = os.getcwd()
data = tf.data.Dataset.range(10**6).map(lambda n: tf.reduce_max(tf.fill([1_000_000], n)))
lab = leaklab.Lab(data.prefetch(10**6))
lab.run(40)
tempfile.tempdir = None
""")
    (recording,) = tmp_path.rglob("*.leaklab")
    left_out = [sample.get("own", 0) for sample in records(recording, "sample") if "at" in sample]
    assert len(left_out) >= 40
    assert max(left_out) - min(left_out) < 4_000_000  # Half of one of its temporaries.
