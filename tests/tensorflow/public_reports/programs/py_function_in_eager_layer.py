"""A layer that calls tf.py_function grows with each eager call.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/35010
"""

import keras
import numpy as np
import tensorflow as tf

table = np.random.default_rng(0).random((1000, 64), "float32")


class RemoteEmbedding(keras.layers.Layer):
    def call(self, ids):
        return tf.py_function(lambda ids: table[ids.numpy()], [ids], tf.float32)  # blame


layer = RemoteEmbedding()
for step in range(1500):
    layer(tf.range(256) + step % 700)  # blame
