"""What `leaklab doctor` runs in a process of its own, on the Python that it checks.

As the watcher, it must run on Python 3.7 with the standard library alone.
"""

from __future__ import annotations

import importlib.util
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from leaklab.cli.doctor import system_checks
from leaklab.cli.doctor.ability import Ability, missing, present
from leaklab.system import header, switches
from leaklab.system.unsupported import Unsupported
from leaklab.watcher.session.options import Options
from leaklab.watcher.session.session import Session
from leaklab.watcher.tensorflow import native


@dataclass
class Outcome:
    """What the trial found, beside its recording."""

    environment: dict[str, str]
    of_the_process: list[Ability]
    has_tensorflow: bool
    of_the_counters: list[Ability] = field(default_factory=list)  # Empty unless the trial came to its end.
    gpus: int = 0

    def write(self, path: str) -> None:
        Path(path).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Outcome:
        fields = json.loads(path.read_text())
        for name in ("of_the_process", "of_the_counters"):
            fields[name] = [Ability(**ability) for ability in fields[name]]
        return cls(**fields)


def main(outcome_path: str, recording_path: str) -> None:
    """Try everything, write the two files, and end this process."""
    environment = {**header.platform_facts(), **header.allocator_variables()}
    has_tensorflow = importlib.util.find_spec("tensorflow") is not None
    outcome = Outcome(environment, system_checks.of_the_process(), has_tensorflow)
    outcome.write(outcome_path)  # A TensorFlow that does not fit the machine can abort on import.
    if has_tensorflow:
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # A job may be using the card.
        _try_tensorflow(outcome, recording_path)
        outcome.write(outcome_path)
    os._exit(0)  # TensorFlow can take a minute to shut down.


def _try_tensorflow(outcome: Outcome, recording_path: str) -> None:
    import tensorflow as tf

    if not tf.executing_eagerly():  # As in TensorFlow 1.
        tf.compat.v1.enable_eager_execution()
    session = Session(recording_path, Options())
    session.start()
    _make_steps(tf)
    session.stop()
    outcome.environment.update(header.library_versions())
    outcome.gpus = len(tf.config.experimental.list_physical_devices("GPU"))
    outcome.of_the_counters = [_cpu_allocator(), _cached_kernels()]


def _make_steps(tf: Any) -> None:
    """Run each kind of loop briefly, with a retrace and a cache for the probes to find."""
    with tf.device("CPU:0"):
        total = tf.function(lambda row: tf.reduce_sum(row), autograph=False)
        rows = tf.data.Dataset.range(64).map(lambda row: tf.fill([8], row)).cache()
        for number, row in enumerate(rows):
            total(row[: 1 + number % 2])
        model = tf.keras.Sequential([tf.keras.Input([1]), tf.keras.layers.Activation("linear")])
        model.predict(tf.ones([2, 1]), verbose=0)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        session.run(tf.constant(1))


def _refuse_at_the_safe_level() -> None:
    if not switches.python_is_known():
        raise Unsupported("leaklab makes no call into C++ on this Python")


def _cpu_allocator() -> Ability:
    name = "CPU allocator statistics"
    try:
        _refuse_at_the_safe_level()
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
        _refuse_at_the_safe_level()
        count_kernels = native.kernel_cache()
        kernels = count_kernels()
    except Unsupported as reason:
        return missing(name, f"{reason}. {stand_in}")
    if kernels:
        return present(name, "counted in the eager context")
    return missing(name, f"the counter does not move. {stand_in}")
