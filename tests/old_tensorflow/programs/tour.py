"""Makes each call that leaklab wraps, a known number of times. A comment names each line that a test looks for."""

import numpy as np
import tensorflow as tf

tf.compat.v1.enable_eager_execution()
weight = tf.Variable(1.0)


class Settings:
    pass


class Trainer:
    @tf.function
    def step(self, batch, rate, settings):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(batch["audio"]) * weight
        weight.assign_sub(rate * tape.gradient(loss, weight))


def shuffled(number):
    return tf.data.Dataset.range(number + 1).shuffle(3)  # inner shuffle


@tf.function
def read_in_a_graph():
    total = tf.constant(0, tf.int64)
    for number in tf.data.Dataset.range(3).flat_map(shuffled):
        total += number
    return total


trainer = Trainer()
settings = Settings()
for length, rate in [(2, 0.1), (3, 0.1), (3, 0.2), (3, 0.2)]:
    trainer.step({"audio": tf.ones([1, length])}, rate, settings)  # traced
trainer.step({"audio": tf.ones([1, 3])}, 0.2, Settings())
read_in_a_graph()

rows = tf.data.Dataset.range(12).flat_map(shuffled).take(12).map(lambda number: tf.ones([250]))
rows = rows.cache()  # cache
for _ in rows.batch(2).prefetch(1):  # elements
    with tf.GradientTape() as tape:
        square = weight * weight
    tape.gradient(square, weight)  # gradient
tf.train.Checkpoint(weight=weight).save("saved/checkpoint")  # checkpoint

features = np.ones([14, 2], "float32")
model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[2])])
model.compile("sgd", "mse")
model.fit(features, features[:, :1], batch_size=2, epochs=2, verbose=0)  # fit
model.evaluate(features[:10], features[:10, :1], batch_size=2, verbose=0)  # evaluate
model.predict(features[:6], batch_size=2, verbose=0)  # predict

with tf.Graph().as_default():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[2])])
    model.compile("sgd", "mse")
    model.fit(features, features[:, :1], batch_size=2, verbose=0)  # graph fit
    for _ in range(4):
        model.train_on_batch(features, features[:, :1])  # graph batch


def read_examples():
    examples = tf.data.Dataset.from_tensor_slices(features).repeat()
    return examples.shuffle(9).batch(2)  # input_fn


def build_model(features, mode):
    loss = tf.reduce_sum(features * tf.compat.v1.get_variable("scale", []))
    update = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss, tf.compat.v1.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=update)


tf.estimator.Estimator(build_model, "estimator").train(read_examples, steps=11)  # estimator

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    numbers = tf.data.Dataset.range(40).prefetch(5)  # reinitializable
    iterator = tf.compat.v1.data.Iterator.from_structure(tf.int64)
    session.run(iterator.make_initializer(numbers))
    number = iterator.get_next()
    for _ in range(40):
        session.run(number + 1)  # ops
