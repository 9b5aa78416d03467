"""The reader goes through its records once, and ends without closing the queue."""

import threading

import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
record = tf.placeholder(tf.float32, [])
records = tf.FIFOQueue(8, tf.float32, shapes=[[]])
enqueue = records.enqueue(record)
weight = tf.Variable(0.0)
update = tf.train.GradientDescentOptimizer(0.01).minimize(tf.square(weight - records.dequeue()))


def read_records(session):
    for number in range(100):
        session.run(enqueue, {record: number})


with tf.Session() as session:
    session.run(weight.initializer)
    threading.Thread(target=read_records, args=[session], name="reader", daemon=True).start()
    for _ in range(1000):
        session.run(update)  # <-
