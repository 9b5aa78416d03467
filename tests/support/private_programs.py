"""Programs with a marker in every place that a user's text can come from. All secrets in them are made up."""

import re

FOLDER = "MARKfolder"

# Markers in names are put together at run time, as names that are made from data are.
LEAKING = '''\
"""MARKdocstring"""
import logging
import sys
import time
import types

import leaklab
from left import util as left
from right import util as right

PIN = 90210555  # MARKcomment
NOTE = f"MARKfstring {len('MARKnested')} and\\{ 1 }" """
MARKlongstring
"""
Row = type("MARK" + "class", (list,), {})
row = types.SimpleNamespace(**{"MARK" + "attribute": []})
users = {"other": [], 'MARKkey"].x["MARKbracket': [], 77665544: [], "MARKliteral": Row()}
globals()["MARK" + "global"] = []
logger = logging.getLogger("MARKlogger")
for step in range(120):
    if step < 0:
        users["other"].append(step)
    users["MARKliteral"].append(bytearray(400_000))  # <-
    users[77665544].append(bytearray(60_000))
    users['MARKkey"].x["MARKbracket'].append(bytearray(60_000))
    getattr(row, "MARK" + "attribute").append(bytearray(60_000))
    globals()["MARK" + "global"].append(bytearray(60_000))
    left.keep()
    right.keep()
    time.sleep(0.004)
    leaklab.step()
raise RuntimeError("MARKmessage at https://MARKurl.invalid/" + sys.argv[1])
'''
LEFT = "kept = []\n\n\ndef keep():\n    kept.append(bytearray(150_000))\n"
RIGHT = "# MARKmodule\nheld = []\n\n\ndef keep():\n    held.append(bytearray(150_000))\n"

STALLING = """\
import queue
import threading
import time

import leaklab

items = queue.Queue()


def feed(path):
    for item in range(20):
        items.put(item)
    raise ValueError("MARKthreaderror")  # <-


threading.current_thread().name = "MARKmain"
reading = open("MARKinput.txt")
threading.Thread(target=feed, args=("MARKinput.txt",), name="MARKfeeder").start()
threading.Thread(target=lambda: threading.Event().wait(), name="MARKthread", daemon=True).start()
while True:
    items.get()
    time.sleep(0.005)
    leaklab.step()
"""

RETRACING = """\
import tensorflow as tf


def step(batch, seed, **options):  # <-
    audio = batch["MARKfeature"]
    for _ in range(20):
        audio = tf.tanh(audio)
    return tf.reduce_mean(audio)


def load(length):
    return tf.fill([length, 8], 1.0, name="MARKop")


step.__name__, load.__name__ = "MARKfunction", "MARKloader"
traced = tf.function(step)
for index, clip in enumerate(tf.data.Dataset.range(100, 128).map(load, name="MARKstage")):
    traced({"MARKfeature": clip}, 55443322, **{"MARKkeyword": clip})
"""


def markers_in(text):
    return set(re.findall(r"MARK[a-z]+|90210555|77665544|55443322", text))
