"""A graph that takes a while to build, and a library's loop that makes three runs for each step."""

import time

import tensorflow as tf

loss = tf.constant(0.0)
for _ in range(40):
    loss += tf.reduce_sum(tf.square(tf.Variable(tf.ones(250))))
    time.sleep(0.02)
counter = tf.train.get_or_create_global_step()
update = tf.train.GradientDescentOptimizer(0.01).minimize(loss, counter)
averages = tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())
with tf.control_dependencies([tf.group(averages, update)]):
    train = tf.identity(loss)
tf.contrib.slim.learning.train(train, None, number_of_steps=20)
