"""A leak inside a library, beside two million live objects, so that the walk of the whole heap is measured.

OBJECTS sets another number of them.
"""

import gc
import logging
import logging.handlers
import os

import numpy as np
import tensorflow as tf
from _regression import array_batch, make_step
from _stopwatch import Stopwatch

gc.disable()  # Only to build the corpus quickly.
corpus = [[[token] for token in range(100)] for _ in range(int(os.environ.get("OBJECTS", "2000000")) // 100)]
gc.enable()
gc.collect()

train_step = tf.function(make_step(hidden_layers=3))
logging.getLogger("losses").addHandler(logging.handlers.MemoryHandler(100))  # Without a target it drops nothing.
logging.getLogger("losses").propagate = False

with Stopwatch(steps=5000) as stopwatch:
    for step in range(stopwatch.steps):
        loss = train_step(*array_batch(step))
        logging.getLogger("losses").warning("%s", np.full(5000, loss, "float32"))
        stopwatch.lap()
