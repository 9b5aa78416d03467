"""With a global seed set, each eager random op leaves a kernel behind.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/36164
"""

import tensorflow as tf

tf.random.set_seed(1)
samples = tf.reshape(tf.range(4000.0), [1000, 4])

total = 0.0
for _ in range(2500):
    shuffled = tf.random.shuffle(samples.numpy())  # blame
    total += float(shuffled[0, 0])
