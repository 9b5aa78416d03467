"""np.array(tensor) leaked in the 2.0 beta. It no longer does, so this is no leak.

Rebuilt from https://github.com/tensorflow/tensorflow/issues/30165
"""

import time

import numpy as np
import tensorflow as tf

activations = tf.ones([512, 1024])
brightest = 0.0
for _ in range(600):
    brightest = max(brightest, np.array(activations).max())
    time.sleep(0.004)
