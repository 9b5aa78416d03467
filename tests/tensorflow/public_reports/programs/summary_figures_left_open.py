"""A summary draws a matplotlib figure and never closes it, so pyplot keeps them all.

Rebuilt from https://github.com/tensorflow/models/issues/3603
"""

import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf

plt.switch_backend("agg")
rng = np.random.default_rng(0)
centre = tf.Variable(1.0)


@tf.function
def train_step(values):
    centre.assign_add(0.01 * tf.reduce_mean(values - centre))
    return tf.square(values - centre)


def loss_distribution(losses):
    figure = plt.figure()  # blame
    figure.add_subplot().plot(np.cumsum(np.sort(losses)))  # blame
    figure.canvas.draw()  # blame
    return np.array(figure.canvas.buffer_rgba())


for step in range(400):
    losses = train_step(rng.standard_normal(200, "float32"))
    if step % 10 == 0:
        image = loss_distribution(losses)
