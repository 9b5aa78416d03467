"""A card player applies tf.nn.softmax to each result, which adds nodes to its TF1 graph at every move.

Rebuilt from https://github.com/lorserker/ben/pull/15
"""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()


class Player:
    def __init__(self):
        self.hands = tf.placeholder(tf.float32, [None, 52])
        self.logits = self.hands @ tf.get_variable("policy", [52, 32])
        self.session = tf.Session()
        self.session.run(tf.global_variables_initializer())

    def card_odds(self, hands):
        logits = self.session.run(self.logits, {self.hands: hands})
        return self.session.run(tf.nn.softmax(logits))  # blame


player = Player()
rng = np.random.default_rng(0)
for _ in range(120):
    player.card_odds(rng.random((500, 52), "float32"))
