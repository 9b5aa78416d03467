"""Trains from a queue. One unreadable record ends the reader thread, and the loop waits for ever."""

from __future__ import annotations

import queue
import sys
import threading

import tensorflow as tf

FIXED = "--fixed" in sys.argv
STEPS = 4000

records = [str(index % 10) for index in range(STEPS + 1)]
records[1500] = "n/a"
inbox: queue.Queue[float] = queue.Queue(maxsize=8)


def read_records() -> None:
    for record in records:
        if FIXED and not record.isdigit():
            continue
        inbox.put(float(record))


estimate = tf.Variable(0.0)


@tf.function
def train_step(value: tf.Tensor) -> None:
    estimate.assign_add(0.01 * (value - estimate))


threading.Thread(target=read_records, name="reader", daemon=True).start()
for _ in range(STEPS):
    value = inbox.get()
    train_step(tf.constant(value))
print(f"estimate {estimate.numpy():.2f} after {STEPS} steps")
