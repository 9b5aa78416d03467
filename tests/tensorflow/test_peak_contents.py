"""The arithmetic on real graphs, read while they run. An op of each graph asks for it, so nothing depends on timing."""

import json

import pytest

READING = """
import dataclasses, json
import numpy as np
import tensorflow as tf
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames
from leaklab.watcher.probes.peak_contents import PeakReader

def read():
    reader = PeakReader(Recorder(lambda line: None), lambda: 50)
    contents = reader.of_a_refusal("CPU:0", frames.stack_of(frames.main_thread_id()))
    print(json.dumps(dataclasses.asdict(contents)))
    return np.float32(0)

def loss_of(x, first, second):
    with tf.name_scope("wide"):
        x = tf.nn.relu(tf.tensordot(x, first, 1))
    with tf.name_scope("narrow"):
        x = tf.tensordot(x, second, 1)
    return tf.reduce_mean(x) + tf.numpy_function(read, [], tf.float32)
"""
VARIABLES = """
first, second = tf.Variable(tf.ones([8, 1000])), tf.Variable(tf.ones([1000, 2]))
"""
FUNCTION = """
optimizer = tf.keras.optimizers.Adam()
optimizer.build([first, second])

@tf.function(input_signature=[tf.TensorSpec([None, LENGTH, 8])])
def step(x):
    with tf.GradientTape() as tape:
        loss = loss_of(x, first, second)
    optimizer.apply_gradients(zip(tape.gradient(loss, [first, second]), [first, second]))
    return loss
"""
PROGRAMS = {
    "a function": VARIABLES + FUNCTION.replace("LENGTH", "None") + "step(tf.ones([50, 30, 8]))",
    "a function that reads an iterator and calls another": VARIABLES
    + FUNCTION.replace("LENGTH", "30")
    + """
batches = iter(tf.data.Dataset.from_tensors(tf.ones([30, 8])).repeat().batch(50))
tf.function(lambda: step(next(batches)))()
""",
    "a session": "tf.compat.v1.disable_eager_execution()"
    + VARIABLES
    + """
x = tf.compat.v1.placeholder(tf.float32, [None, None, 8])
not_fetched = tf.tile(x, [1, 1, 10_000])
loss = loss_of(x, first, second)
train = tf.compat.v1.train.AdamOptimizer().minimize(loss)
with tf.compat.v1.Session() as session:
    session.run(tf.compat.v1.global_variables_initializer())
    session.run([train, loss], {x: np.ones([50, 30, 8])})
""",
}
WEIGHTS = 4 * (8 * 1000 + 1000 * 2)
WIDE_TENSOR = 4 * 50 * 30 * 1000


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_parts_of_a_training_step(name, preloaded, tmp_path):
    contents = json.loads(preloaded.printed_by(tmp_path, READING + PROGRAMS[name]))
    graph = contents["graph"]

    assert [contents["weights"], contents["optimizer"]] == pytest.approx([WEIGHTS, 2 * WEIGHTS], rel=0.01)
    assert (graph["batch"], graph["inputs"], graph["partial"]) == (50, 4 * 50 * 30 * 8, False)
    # The wide layer's output is kept until its gradient, which is as large, has been made.
    assert graph["activations"] == pytest.approx(2 * WIDE_TENSOR, rel=0.05)
    assert {maker["name"] for maker in graph["largest"][:2]} == {"wide", "narrow"}
