"""The probes on a real allocator. The GPU is the CPU's pool under another name, and NVML is made up."""

import json
import shutil

from tests.support import mock_driver
from tests.support.running import run_program

POOL = {"TF_CPU_ALLOCATOR_USE_BFC": "true", "TF_CPU_BFC_MEM_LIMIT_IN_MB": "1024"}
OWN_STATISTICS = """
    import contextlib, json, sys
    import tensorflow as tf
    from tensorflow.config.experimental import get_memory_info, reset_memory_stats
    import leaklab
    tf.config.threading.set_inter_op_parallelism_threads(1)
    work, seen = tf.function(lambda n: tf.reduce_sum(tf.random.uniform([n, 1000]))), []
    with leaklab.watch() if sys.argv[1:] else contextlib.nullcontext():
        for i, rows in enumerate([900, 9000, 300, 200, 5000, 100, 100]):
            if i == 3:
                reset_memory_stats("/device:CPU:0")
            work(tf.constant(rows))
            seen.append(get_memory_info("CPU:0"))
    print(json.dumps([*seen, get_memory_info("/CPU:0")]))
"""
AS_A_GPU = """
    import os, sys
    from mock_driver import MockCard, MockDriver
    from leaklab.system import cuda
    driver = MockDriver([MockCard(held={os.getpid(): 10**9, os.getppid(): 5 * 10**9})])
    sys.modules["pynvml"], cuda._loaded_driver = driver, lambda: driver
    import tensorflow as tf
    from leaklab.watcher.tensorflow import devices, objects
    read, reset = devices.read, devices.reset
    devices.limits = lambda context: {"GPU:0": 2**30}
    devices.read, devices.reset = lambda context, _: read(context, "CPU:0"), lambda context, _: reset(context, "CPU:0")
    objects.tensor_device = lambda tensor: "GPU:0"
    weight = tf.Variable(tf.ones([250, 1000]))
    @tf.function
    def train(x):
        with tf.GradientTape() as tape:
            out = x @ weight
        weight.assign_sub(1e-9 * tape.gradient(out, weight))
        return out
    score, outputs = tf.function(lambda x: tf.reduce_sum(x @ weight)), []
    for i in range(150):
        outputs.append(train(tf.ones([100, 250])))  # <-
        if i == 9:
            score(tf.ones([30_000, 250]))
    import recorded; recorded.wait_for("card", lambda card: card["others"])
"""


def test_the_program_reads_the_same_statistics_during_and_after_a_watch(preloaded, tmp_path_factory):
    def statistics(*arguments):
        return json.loads(preloaded.printed_by(tmp_path_factory.mktemp("job"), OWN_STATISTICS, *arguments, env=POOL))

    plain, watched = statistics(), statistics("watched")

    assert watched == plain
    assert plain[2]["peak"] >= 36e6 > plain[-1]["peak"] >= 20e6


def test_a_gpus_leak_phases_and_neighbours(tmp_path):
    shutil.copy(mock_driver.__file__, tmp_path)
    outcome = run_program(tmp_path, AS_A_GPU, env=POOL)
    top, device = outcome.top, outcome.result["devices"]["GPU:0"]

    assert outcome.result["verdict"] == "leak"
    assert (top["memory"], top["holder"], [top["line"]]) == ("gpu", "outputs", outcome.marked_lines)
    assert 400_000 <= top["bytes_per_step"] <= 500_000
    assert device["peak_by_phase"]["eval"] > 150e6 > device["peak_by_phase"]["train"] > 55e6
    assert 55e6 < device["current_bytes"] < device["peak_bytes"] < device["reserved_bytes"] == 2**30
    assert [(other["bytes"], other["name"][:6]) for other in device["other_processes"]] == [(5 * 10**9, "python")]
    assert ("phase-spike", "gpu") in [(finding["kind"], finding["memory"]) for finding in outcome.result["findings"]]
