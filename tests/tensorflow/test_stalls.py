"""Waits inside TensorFlow, all in one program, since importing it is slow."""

import os
import shutil

import pytest

import leaklab
from tests.support.jobs import Watched
from tests.support.recordings import records

# Each hang ends when the test writes to the pipe named `gate`. The slow work outlasts the patience of 2 s.
PROGRAM = """
    import select, threading, time
    import tensorflow as tf

    step = tf.function(lambda x: x + 1)
    number = tf.TensorSpec([], tf.int32)

    def after_the_gate(release):
        def wait():
            open("gate").read()
            release()
        threading.Thread(target=wait, daemon=True).start()

    @tf.function
    def slow_to_compile(x):
        end = time.monotonic() + 3.5
        while time.monotonic() < end:
            tf.nest.flatten([[1, 2]] * 1000)
        return x

    def slow_to_destroy():
        try:
            yield from range(1000)
        finally:
            select.select([], [], [], 3.5)

    class SlowDisk(tf.train.experimental.PythonState):
        def serialize(self):
            return str(select.select([], [], [], 3.5))
        def deserialize(self, text):
            pass

    iterator = iter(tf.data.Dataset.from_generator(slow_to_destroy, output_signature=number))
    for _ in range(20):
        step(next(iterator))
    del iterator
    slow_to_compile(1)
    tf.train.Checkpoint(disk=SlowDisk()).save("checkpoint")
    def trickle():
        for index in range(35):
            yield index + len(select.select([], [], [], 0.1)[0])
    next(iter(tf.data.Dataset.from_generator(trickle, output_signature=number).shuffle(100)))
    print("slow work is over", flush=True)

    def clips():
        yield from range(20)
        open("gate").read()  # generator
    for x in tf.data.Dataset.from_generator(clips, output_signature=number):
        step(x)

    pieces = tf.queue.FIFOQueue(8, tf.int32, shapes=[])
    def read_once():  # reader
        for piece in range(20):
            pieces.enqueue(piece)
    threading.Thread(target=read_once).start()
    after_the_gate(pieces.close)
    try:
        while True:
            step(pieces.dequeue())  # queue
    except tf.errors.OutOfRangeError:
        pass

    endless = tf.data.Dataset.range(10**15).filter(lambda x: x < 20)  # filter
    for x in endless:
        step(x)
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waits")
    os.mkfifo(folder / "gate")
    job = Watched(folder, PROGRAM, "--stall-after", "2")
    try:
        job.until(lambda: "slow work is over" in job.stdout)
        results = []
        for count in (1, 2, 3):
            job.until(lambda count=count: len(records(job.recording, "stall")) >= count)
            results.append(leaklab.load(shutil.copy(job.recording, folder / f"{count}.leaklab")).result)
            if count < 3:
                (folder / "gate").write_text("open")
    finally:
        job.kill_group()
    lines = job.script.read_text().splitlines()
    return results, {line.rpartition("# ")[2]: number for number, line in enumerate(lines, 1)}


def test_a_slow_teardown_compile_and_checkpoint_pass_and_a_stuck_generator_does_not(seen):
    (result, _, _), lines = seen
    assert not any("and then went on" in note for note in result.notes)
    top = result.findings[0]
    assert (result.verdict, top.kind, top.line) == ("stall", "starved-input", lines["generator"])
    assert f"generator is stuck at train.py:{lines['generator']}" in top.summary


def test_a_queue_whose_reader_has_returned(seen):
    (_, result, _), lines = seen
    top = result.findings[0]
    assert (result.verdict, top.line) == ("stall", lines["queue"])
    assert f"a TensorFlow queue, and the thread read_once at train.py:{lines['reader']} has returned" in top.summary


def test_a_filter_that_lets_nothing_through(seen):
    (_, _, result), lines = seen
    top = result.findings[0]
    assert (result.verdict, top.line) == ("stall", lines["filter"])
    assert f"the filter at train.py:{lines['filter']} lets nothing through" in top.summary
