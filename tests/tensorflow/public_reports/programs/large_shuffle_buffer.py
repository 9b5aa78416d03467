"""Training exhausts RAM only with shuffling on. It was no leak: the reporter's buffer was too large.

Rebuilt from https://github.com/peteryuX/retinaface-tf2/issues/18
"""

import tensorflow as tf


def load_faces(shuffle, buffer_size):
    dataset = tf.data.Dataset.range(5000).repeat()
    dataset = dataset.map(lambda index: tf.strings.as_string(index % 10, width=100_000))
    if shuffle:
        dataset = dataset.shuffle(buffer_size)  # blame
    return dataset.map(lambda record: tf.io.decode_raw(record, tf.uint8)[-64:]).batch(4)


template = tf.Variable(tf.zeros([64]))


@tf.function
def train_step(faces):
    template.assign_add(0.01 * tf.reduce_mean(tf.cast(faces, tf.float32) - template, axis=0))


for faces in load_faces(shuffle=True, buffer_size=3000).take(1500):  # blame
    train_step(faces)
