"""Tries the TensorFlow probes on a few real steps, for `leaklab doctor`, in a process of its own."""

from __future__ import annotations

import importlib.util
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from leaklab.api.watching import watch
from leaklab.cli.doctor.ability import Ability, missing, present
from leaklab.recording.contents import Recording
from leaklab.recording.reader import read
from leaklab.system.header import library_versions
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.tensorflow import native

# Each kind of clock that the trial must bring about, with the name that a user knows its loop by.
_LOOPS = {
    "keras": "Keras",
    "function": "tf.function",
    "dataset": "tf.data",
    "session": "Session.run",
}
_SEE_THE_NOTES = (
    "The notes of a run say which probe is off. leaklab is checked on TensorFlow "
    f"{native.KNOWN_VERSIONS[0]} to {native.KNOWN_VERSIONS[-1]}."
)
_NOT_INSTALLED = missing(
    "TensorFlow",
    "not installed. report, compare, explain and attach work without it, and so does run, on other programs.",
    'In the clone, run: pip install ".[tensorflow]"',
)


def write_to(path: str) -> None:
    """Write the abilities and the libraries' versions as JSON, and end this process."""
    if importlib.util.find_spec("tensorflow") is None:
        abilities = [_NOT_INSTALLED]
    else:
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # A job may be using the card.
        abilities = _try_tensorflow(f"{path}.leaklab")
    answer = {"versions": library_versions(), "abilities": list(map(asdict, abilities))}
    Path(path).write_text(json.dumps(answer))
    os._exit(0)  # TensorFlow can take a minute to shut down.


def _try_tensorflow(recording_path: str) -> list[Ability]:
    import tensorflow as tf

    with watch(recording_path):
        _make_steps(tf)
    recording = read(recording_path)
    gpus = len(tf.config.list_physical_devices("GPU"))
    return [
        _steps(recording),
        _traces(recording),
        _stages(recording),
        _stage_bytes(recording),
        _cpu_allocator(),
        _cached_kernels(),
        _gpu_memory(recording, gpus),
    ]


def _make_steps(tf: Any) -> None:
    """Run each kind of loop briefly, with a retrace and a cache for the probes to find."""
    with tf.device("CPU:0"):
        total = tf.function(tf.reduce_sum, autograph=False)
        rows = tf.data.Dataset.range(64).map(lambda row: tf.fill([8], row)).cache()
        for number, row in enumerate(rows):
            total(row[: 1 + number % 2])
        model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Activation("linear")])
        model.predict(tf.ones([2, 1]), verbose=0)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.constant(1))


def _steps(recording: Recording) -> Ability:
    seen = {clock.kind for clock in recording.clocks}
    unseen = [loop for kind, loop in _LOOPS.items() if kind not in seen]
    if not unseen:
        return present("steps", f"of {', '.join(_LOOPS.values())}")
    advice = "Call leaklab.step() after each step."
    return missing("steps", f"not found in loops of {' or '.join(unseen)}.", advice)


def _traces(recording: Recording) -> Ability:
    if any(trace.changes for trace in recording.traces):
        return present("traces", "with the argument that changed")
    return missing("traces", "a retrace shows as native memory.", _SEE_THE_NOTES)


def _stages(recording: Recording) -> Ability:
    name = "tf.data stages"
    if recording.stages and not recording.has_note("dataset lines"):
        return present(name, "each with its line")
    return missing(name, "a cache or buffer shows as native memory.", _SEE_THE_NOTES)


def _stage_bytes(recording: Recording) -> Ability:
    name = "bytes in each stage"
    if any(sample.stages for sample in recording.samples):
        return present(name, "from TensorFlow's own model of an eager pipeline")
    return missing(
        name,
        "estimated from shapes and steps, and held to the measured growth.",
        "TensorFlow tells them from 2.17 on.",
    )


def _cpu_allocator() -> Ability:
    name = "CPU allocator statistics"
    try:
        pool = native.cpu_pool()
    except Unsupported as reason:
        return missing(name, f"{reason}. Tensors are still counted from Python.")
    if pool:
        return present(name, "from the pool that holds large tensors")
    return missing(
        name,
        "TensorFlow keeps none by default, and tensors are counted with the heap.",
        "Pass --allocator-stats to leaklab run.",
    )


def _cached_kernels() -> Ability:
    name = "cached kernels"
    stand_in = "Seeded random ops are still counted by line."
    try:
        count_kernels = native.kernel_cache()
        kernels = count_kernels()
    except Unsupported as reason:
        return missing(name, f"{reason}. {stand_in}")
    if kernels:
        return present(name, "counted in the eager context")
    return missing(name, f"the counter does not move. {stand_in}")


def _gpu_memory(recording: Recording, gpus: int) -> Ability:
    name = "GPU memory"
    if not gpus:
        return missing(name, "TensorFlow sees no GPU.")
    if any(sample.devices.keys() - {"CPU:0"} for sample in recording.samples):
        return present(name, f"in use and at its peak, on {gpus}")
    return missing(name, "TensorFlow's allocator does not tell.")
