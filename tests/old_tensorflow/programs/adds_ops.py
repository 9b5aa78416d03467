"""Sets its weights through a new op at every step."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
weights = tf.Variable(np.zeros([256, 256], "float32"))
update = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(weights * weights))
with tf.Session() as session:
    session.run(weights.initializer)
    for step in range(70):
        session.run(update)
        session.run(weights.assign(np.full([256, 256], step, "float32")))  # <-
