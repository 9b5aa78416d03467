"""A tf.function that serves sequences of any length keeps a graph for each length.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/124972
"""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
embeddings = tf.ones([500, 16])
layers = [tf.eye(16) for _ in range(12)]


@tf.function  # blame
def classify(tokens):  # blame
    hidden = tf.gather(embeddings, tokens)
    for kernel in layers:
        hidden += tf.nn.softmax(hidden @ tf.transpose(hidden)) @ hidden @ kernel
    return tf.reduce_mean(hidden)


for length in rng.permutation(np.arange(5, 65)):
    classify(tf.constant(rng.integers(500, size=length)))  # blame
