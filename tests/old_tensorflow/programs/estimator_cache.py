"""An Estimator whose input keeps every decoded image."""

import tensorflow.compat.v1 as tf


def read_images():
    images = tf.data.Dataset.range(20_000).map(lambda number: tf.fill([256, 256, 1], tf.cast(number, tf.float32)))
    return images.cache()  # <-


def build_model(features, mode):
    loss = tf.reduce_mean(features) * tf.get_variable("scale", [])
    update = tf.train.GradientDescentOptimizer(1e-6).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=update)


tf.estimator.Estimator(build_model, "estimator").train(read_images, steps=300)
