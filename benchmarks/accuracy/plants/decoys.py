"""Counts that grow and hold next to nothing. Beside an unknown fault, they are what leaklab can see."""

from dataclasses import replace
from functools import partial

from .plant import Needs, Plant, Role

JUMPS = 8

decoy = partial(Plant, role=Role.DECOY, verdicts=(), may_start_late=False)

_COUNTS = [
    decoy(
        "idle-threads",
        ("thread",),
        Needs.PYTHON,
        setup="shutting_down = threading.Event()",
        body="threading.Thread(target=shutting_down.wait, daemon=True).start()  # <-",
        overhead=20_000,
    ),
    decoy(
        "small-generators",
        ("iterator",),
        Needs.PYTHON,
        setup="countdowns = []",
        body="""
            countdowns.append(left for left in range(3))  # <-
            next(countdowns[-1])  # <-
        """,
        overhead=500,
    ),
    decoy(
        "small-tapes",
        ("tape",),
        Needs.EAGER,
        setup="""
            warmth = tf.Variable(1.0)
            probes = []
        """,
        body="""
            with tf.GradientTape() as probe:  # <-
                probes.append((probe, warmth * 2))  # <-
        """,
        overhead=1500,
    ),
    decoy(
        "small-variables",
        ("model-churn",),
        Needs.EAGER,
        setup="marks = []",
        body="marks.append(tf.Variable(float(step), trainable=False))  # <-",
        overhead=1500,
    ),
    decoy("tiny-ops", ("graph-growth",), Needs.SESSION, body="tf.constant(step)  # <-", overhead=1500),
]

_NUMBERS = [
    decoy(
        "small-memo",
        ("python-cache",),
        Needs.PYTHON,
        setup="""
            @functools.lru_cache(maxsize=None)  # <-
            def learning_rate(step):  # <-
                return 0.1 / (1 + step)
        """,
        body="learning_rate(step)  # <-",
        overhead=150,
    ),
    decoy(
        "small-list",
        ("python-container",),
        Needs.PYTHON,
        setup="timings = []",
        body='timings.append({"step": step, "at": time.monotonic()})  # <-',
        overhead=300,
    ),
]

_IN_JUMPS = [
    decoy(
        "few-small-iterators",
        ("iterator",),
        Needs.EAGER,
        setup="""
            untuned = tf.data.Options()
            untuned.autotune.enabled = False
            fold_numbers = tf.data.Dataset.range(4).with_options(untuned)
            cursors = []
        """,
        body="""
            cursors.append(iter(fold_numbers))  # <-
            next(cursors[-1])  # <-
        """,
        events=JUMPS,
        overhead=130_000,
    ),
    decoy(
        "occasional-traces",
        ("retrace",),
        Needs.EAGER,
        setup="""
            @tf.function  # <-
            def decayed(rate, stage):  # <-
                return rate * 0.5**stage
        """,
        body="decayed(tf.constant(0.1), step * 6 // $steps)  # <-",
        events=JUMPS,
        overhead=50_000,
    ),
]

HARMLESS = [*(replace(plant, name=f"few-{plant.name}", events=JUMPS) for plant in _COUNTS), *_NUMBERS, *_IN_JUMPS]

# A thread or an op for each step is a small leak of its own, so these never go into a healthy run.
AT_EVERY_STEP = _COUNTS
