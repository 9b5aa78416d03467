"""Averages a model's weights over training. The callback keeps every snapshot, where a running sum would do."""

from __future__ import annotations

import sys

import numpy as np
import tensorflow as tf

FIXED = "--fixed" in sys.argv
STEPS = 800


class WeightAverage(tf.keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.snapshots: list[np.ndarray] = []

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        kernel = self.model.get_weights()[0]
        if FIXED:
            self.snapshots = [sum(self.snapshots, kernel)]
        else:
            self.snapshots.append(kernel)


features = np.random.default_rng(0).standard_normal((STEPS * 8, 128), dtype="float32")
model = tf.keras.Sequential([tf.keras.Input((128,)), tf.keras.layers.Dense(384, "relu"), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
average = WeightAverage()
model.fit(features, features[:, :1], batch_size=8, callbacks=[average], verbose=0)
print(f"norm of the averaged kernel {np.linalg.norm(sum(average.snapshots) / STEPS):.2f} after {STEPS} steps")
