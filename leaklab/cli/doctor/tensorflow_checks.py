"""Tries the TensorFlow probes on a few real steps, for `leaklab doctor`. It runs in a process of its own."""

from __future__ import annotations

import importlib.util
import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from leaklab.api.watching import watch
from leaklab.cli.doctor.system_checks import Ability, either
from leaklab.recording.reader import read
from leaklab.system import environment
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.tensorflow import native

_SWITCHED_OFF = "The notes of a run say which probe is off. leaklab is checked on TensorFlow {} to {}."


def write_to(path: str) -> None:
    if importlib.util.find_spec("tensorflow") is None:
        lack = "not installed. report, compare, explain and attach work without it, and so does run, on other programs."
        found = [Ability("TensorFlow", False, lack, 'In the clone, run: pip install ".[tensorflow]"')]
    else:
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # A job may be using the card.
        found = _abilities(f"{path}.leaklab")
    Path(path).write_text(json.dumps({"versions": environment.versions(), "abilities": list(map(asdict, found))}))
    os._exit(0)  # TensorFlow can take a minute to shut down.


def _abilities(path: str) -> list[Ability]:
    import tensorflow as tf

    with watch(path):
        _exercise(tf)
    recording = read(path)
    advice = _SWITCHED_OFF.format(native.KNOWN_VERSIONS[0], native.KNOWN_VERSIONS[-1])
    clocks = {clock.kind for clock in recording.clocks}
    loops = {"keras": "Keras", "function": "tf.function", "dataset": "tf.data", "session": "Session.run"}
    unseen = " or ".join(name for kind, name in loops.items() if kind not in clocks)
    stages = recording.stages
    gpus = len(tf.config.list_physical_devices("GPU"))
    return [
        either(
            "steps",
            not unseen,
            f"of {', '.join(loops.values())}",
            f"not found in loops of {unseen}.",
            "Call leaklab.step() after each step.",
        ),
        either(
            "traces",
            any(trace.changes for trace in recording.traces),
            "with the argument that changed",
            "a retrace shows as native memory.",
            advice,
        ),
        either(
            "tf.data stages",
            stages and not recording.has_note("dataset lines"),
            "each with its line",
            "a cache or buffer shows as native memory.",
            advice,
        ),
        either(
            "bytes in each stage",
            any(sample.stages for sample in recording.samples),
            "from TensorFlow's own model of an eager pipeline",
            "estimated from shapes and steps, and held to the measured growth.",
            "TensorFlow tells them from 2.17 on.",
        ),
        _cpu_tensors(),
        _counter("cached kernels", lambda: native.kernel_cache()(), "Seeded random ops are still counted by line."),
        either(
            "GPU memory",
            gpus and any(name != "CPU:0" for sample in recording.samples for name in sample.devices),
            f"in use and at its peak, on {gpus}",
            "TensorFlow's allocator does not tell." if gpus else "TensorFlow sees no GPU.",
        ),
    ]


def _exercise(tf: Any) -> None:
    with tf.device("CPU:0"):
        total = tf.function(tf.reduce_sum, autograph=False)
        rows = tf.data.Dataset.range(64).map(lambda row: tf.fill([8], row)).cache()
        for number, row in enumerate(rows):
            total(row[: 1 + number % 2])
        model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Activation("linear")])
        model.predict(tf.ones([2, 1]), verbose=0)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.constant(1))


def _cpu_tensors() -> Ability:
    name = "CPU allocator statistics"
    try:
        pool = native.cpu_pool()
    except Unsupported as reason:
        return Ability(name, False, f"{reason}. Tensors are still counted from Python.")
    return either(
        name,
        pool,
        "from the pool that holds large tensors",
        "TensorFlow keeps none by default, and tensors are counted with the heap.",
        "Pass --allocator-stats to leaklab run.",
    )


def _counter(name: str, count: Callable[[], int], otherwise: str) -> Ability:
    try:
        return either(name, count(), "counted in the eager context", f"the counter does not move. {otherwise}")
    except Unsupported as reason:
        return Ability(name, False, f"{reason}. {otherwise}")
