"""Training on batches of 100 fits, and evaluating the whole test set as one batch does not.

Rebuilt from https://github.com/tensorflow/models/issues/3046
"""

import keras
import numpy as np

rng = np.random.default_rng(0)
images, digits = rng.random((5000, 28, 28, 1), "float32"), rng.integers(10, size=5000)

model = keras.Sequential(
    [
        keras.Input((28, 28, 1)),
        keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(10, activation="softmax"),
    ]
)
model.compile("sgd", "sparse_categorical_crossentropy")
model.fit(images, digits, batch_size=100, epochs=2, verbose=0)
model.evaluate(images, digits, batch_size=len(images), verbose=0)  # blame
