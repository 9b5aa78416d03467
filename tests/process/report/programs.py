"""The programs whose recordings the views are tested on."""

SECRET = "hunter2-do-not-show"

GROWING = """\
import sys

import numpy as np

import leaklab


class Trainer:
    def __init__(self):
        self.history = {"val": []}

    def step(self, size):
        self.history["val"].append(np.ones(size, "uint8"))  # a private remark


trainer = Trainer()
for _ in range(150):
    trainer.step(int(sys.argv[1]))
    leaklab.step()
"""
GROWING_LINE = 13

SPIKING = """\
import sys
import time

import leaklab

for step in range(150):
    if step == 140:
        block = b"x" * int(sys.argv[1]) * 10**6
        time.sleep(0.3)
        del block
    time.sleep(0.005)
    leaklab.step()
"""

AWKWARD_KEY = "<img src=x onerror=alert(1)>'$履歴$"
AWKWARD_REMARK = "</pre></textarea><script>alert(2)</script> ``` {{ 7 * 7 }} данные"
AWKWARD_FOLDER, AWKWARD_FILE = "my <b>secret 計画", "<i>обучение & 'co'.py"
AWKWARD = f"""\
import numpy as np

import leaklab

記録 = {{"{AWKWARD_KEY}": []}}
for _ in range(150):
    記録["{AWKWARD_KEY}"].append(np.ones(500_000, "uint8"))  # {AWKWARD_REMARK} \x1b[31m
    leaklab.step()
"""

TENSORFLOW = """\
import tensorflow as tf

dataset = tf.data.Dataset.range(100, 5000).map(lambda n: tf.fill([n, 8], 1234.5678))
dataset = dataset.shuffle(16, seed=1)


@tf.function
def eval_step(audio, scale):
    for _ in range(40):
        audio = tf.tanh(audio) * scale
    return tf.reduce_mean(audio)


for clip in dataset.take(60):
    eval_step(clip, tf.constant(2.0))
"""
