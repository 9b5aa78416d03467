"""The program reads from an input queue whose runners were never started, and ignores Ctrl-C.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/7945
"""

import tensorflow.compat.v1 as tf

tf.disable_eager_execution()

names = tf.train.string_input_producer(["cat.jpg", "dog.jpg"])  # blame
name = names.dequeue()  # blame

with tf.Session() as session:
    for _ in range(100):
        print(session.run(name))  # blame
