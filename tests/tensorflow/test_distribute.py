"""tf.distribute itself: replicas in one process, and workers on loopback."""

import json
import socket

from tests.support.jobs import report
from tests.support.recordings import records

TRAINING = """
    import os
    import numpy as np
    import tensorflow as tf

    {strategy}
    with strategy.scope():
        weights = tf.Variable(tf.zeros([16]))

    def on_replica(batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((weights - batch) ** 2)
        gradient = tf.distribute.get_replica_context().all_reduce("sum", tape.gradient(loss, weights))
        return loss + tf.reduce_sum(gradient)

    @tf.function
    def train_step(batch):
        return strategy.reduce("sum", strategy.run(on_replica, (batch,)), None)

    previews = []
    data = tf.data.Dataset.from_tensors(tf.ones([8, 16])).repeat({count})
    for batch in strategy.experimental_distribute_dataset(data):
        train_step(batch)
        if {leaks}:
            previews.append(np.ones(50_000))  # <-
"""


def test_mirrored_strategy(preloaded, tmp_path):
    strategy = (
        'tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], '
        '[tf.config.LogicalDeviceConfiguration()] * 2); strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])'
    )
    outcome = preloaded.watch(tmp_path, TRAINING.format(strategy=strategy, count=100, leaks=True))
    assert (outcome.result["verdict"], outcome.result["steps"]) == ("leak", 100), outcome.process.stderr
    assert (outcome.top["holder"], [outcome.top["line"]]) == ("previews", outcome.marked_lines)
    assert outcome.result["step_clock"].startswith("train_step")


def test_two_workers_of_which_one_leaks(tmp_path, watch):
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, other)]}
    strategy = "strategy = tf.distribute.MultiWorkerMirroredStrategy()"
    source = TRAINING.format(strategy=strategy, count=100, leaks="strategy.cluster_resolver.task_id == 1")
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    jobs = [watch(source, env={"TF_CONFIG": config}, name=name) for name, config in zip("ab", configs, strict=True)]
    healthy, leaking = (job.outcome() for job in jobs)
    assert (healthy.process.returncode, leaking.process.returncode) == (0, 0), healthy.process.stderr
    result = report(tmp_path, "a.leaklab", "b.leaklab")
    assert [(each["worker"], each["verdict"]) for each in result["workers"]] == [
        ("worker-0", "steady"),
        ("worker-1", "leak"),
    ]
    assert result["text"].startswith(f"Leak: worker-1 grows, at b.py:{leaking.marked_lines[0]}.")


def test_the_stages_behind_a_distributed_iterator_are_recorded(preloaded, tmp_path):
    source = """
        import tensorflow as tf

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        split = tf.data.Dataset.range(100).cache().batch(8)  # <-
        whole = tf.data.Dataset.range(200).cache().batch(8)  # <-
        next(iter(strategy.experimental_distribute_dataset(split)))
        next(iter(strategy.distribute_datasets_from_function(lambda _: whole)))
    """
    outcome = preloaded.watch(tmp_path, source)
    behind = [pipeline for pipeline in records(outcome.recording, "pipeline") if pipeline.get("distributed")]
    caches = [stage for pipeline in behind for stage in pipeline["stages"] if stage["op"] == "cache"]
    assert [cache["site"][1] for cache in caches] == outcome.marked_lines
    assert [(cache["capacity"], cache["per_step"]) for cache in caches] == [(100, 8), (200, 16)]
