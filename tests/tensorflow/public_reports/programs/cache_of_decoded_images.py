"""An in-memory cache of a finite dataset is larger than the machine: growth with a ceiling.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/27128
"""

import keras
import tensorflow as tf


def load(index):
    return tf.random.stateless_uniform([64, 64, 3], [index, 0]), index % 2


dataset = tf.data.Dataset.range(200_000).map(load)
dataset = dataset.cache()  # blame
dataset = dataset.batch(8).prefetch(1)

model = keras.Sequential([keras.Input((64, 64, 3)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(dataset, steps_per_epoch=500, verbose=0)
