"""What a census sees behind TensorFlow's objects."""

from tests.support.cases import Case

PINNED_GRAPHS = Case(
    """
import time
import tensorflow as tf

pinned = []

def layers(x):
    for _ in range(30):
        x = tf.tanh(x) + 1
    pinned.append(x)
    return x

for step in range(40):
    tf.function(lambda x: layers(x), autograph=False)(tf.ones([4]))  # <-
    time.sleep(0.01)
""",
    "leak",
    "function-churn",
    "pinned",
)


def test_a_list_of_symbolic_tensors_is_named_as_what_keeps_their_graphs(preloaded, tmp_path):
    PINNED_GRAPHS.check(preloaded.watch(tmp_path, PINNED_GRAPHS.source))
