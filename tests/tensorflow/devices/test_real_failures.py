"""Real errors of the CPU's BFC allocator. It waits 10 s before it gives up, so the runs go side by side."""

import pytest

import leaklab
from tests.support.running import run_program, side_by_side

POOL = {"TF_CPU_ALLOCATOR_USE_BFC": "true", "TF_CPU_BFC_MEM_LIMIT_IN_MB": "200"}
MODEL = """
import os
import tensorflow as tf
SIZE = int(os.environ["SIZE"])
weights = [tf.Variable(tf.random.normal(shape)) for shape in ([8, 256], [256, 256], [256, 256], [256, 256])]
def loss_of(x):
    for each in weights:
        x = tf.tanh(x @ each)
    return tf.reduce_mean(x)
@tf.function(input_signature=[tf.TensorSpec([4, None, 8])])
def step(clip):
    with tf.GradientTape() as tape:
        loss = loss_of(clip)
    for each, gradient in zip(weights, tape.gradient(loss, weights)):
        each.assign_sub(0.01 * gradient)
"""
PROGRAMS = {
    "sample": MODEL
    + """
cache = [tf.ones([500, 1000]) for _ in range(3)]
for i in range(25):
    try:
        step(tf.ones([4, SIZE if i == 20 else 300 + 53 * i % 400, 8]))  # <-
    except tf.errors.ResourceExhaustedError:
        print("skipped", i)
""",
    "evaluation": MODEL
    + """
for i in range(20):
    step(tf.ones([4, 50, 8]))
tf.function(loss_of)(tf.ones([SIZE, 50, 8]))  # <-
""",
}
TOO_LARGE = {"sample": 30_000, "evaluation": 6000}


def fits(preloaded, folder, source, size):
    done = preloaded.run(folder, source, env={**POOL, "SIZE": str(size)})
    assert done.returncode == 0 or "ResourceExhaustedError" in done.stderr, done.stderr
    return done.returncode == 0 and "skipped" not in done.stdout


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    def run(folder, name):
        env = {**POOL, "SIZE": str(TOO_LARGE[name]), "TF_CPP_MIN_LOG_LEVEL": "0"}
        return run_program(folder, PROGRAMS[name], env=env)

    return {name: made.result() for name, made in side_by_side(tmp_path_factory, run, PROGRAMS).items()}


def test_a_caught_failure_on_an_oversized_sample(outcomes):
    outcome = outcomes["sample"]
    top = outcome.top

    assert (outcome.process.returncode, outcome.process.stdout) == (0, "skipped 20\n")
    assert (top["kind"], top["memory"], [top["line"]]) == ("outlier-input", "host", outcome.marked_lines)
    assert "after step 20" in outcome.result["summary"]
    assert "caught" in outcome.result["summary"]
    assert "`clip` had shape [4, 30000, 8], where [4, " in top["summary"]
    assert "refused 123 MB" in top["summary"]
    assert "`cache` 6.0 MB" in " ".join(top["evidence"])
    assert "float32[4, 30000, 8]" in " ".join(top["evidence"])
    assert [finding["kind"] for finding in outcome.result["findings"]].count("outlier-input") == 1


def test_a_fatal_failure_on_an_evaluation_batch(outcomes):
    outcome = outcomes["evaluation"]
    top = outcome.top

    assert (outcome.process.returncode, outcome.result["verdict"]) == (1, "spike")
    assert (top["kind"], [top["line"]]) == ("phase-spike", outcome.marked_lines)
    assert "ended the program" in outcome.result["summary"]
    assert "had shape [6000, 50, 8], where [4, 50, 8]" in top["summary"]
    assert "(train.py:7)" in top["summary"]
    parts = {part["part"]: part["bytes"] for part in top["facts"]["peak_parts"]}
    assert (parts["activations"], parts["weights"]) == (2 * 6000 * 50 * 256 * 4, (8 + 3 * 256) * 256 * 4)


def test_the_size_that_is_named_fits_and_twice_that_does_not(outcomes, preloaded, tmp_path_factory):
    """How near it comes differs from run to run, and is measured by benchmarks/capacity.py."""
    sizes = {name: outcome.result["devices"]["CPU:0"]["largest_fit"]["size"] for name, outcome in outcomes.items()}

    def run(folder, trial):
        name, times = trial
        return fits(preloaded, folder, PROGRAMS[name], times * sizes[name])

    expected = {("sample", 1): True, ("evaluation", 1): True, ("sample", 2): False, ("evaluation", 2): False}
    trials = side_by_side(tmp_path_factory, run, expected)
    assert {trial: made.result() for trial, made in trials.items()} == expected, sizes
    assert all(f"{sizes[name]:,}" in outcome.top["fix"] for name, outcome in outcomes.items())


def test_the_log_of_the_same_failure_is_explained_alike(outcomes):
    answer = leaklab.explain(text=outcomes["evaluation"].process.stderr.partition("-- leaklab --")[0])

    assert (answer.memory, answer.fatal, answer.requested_bytes) == ("host", True, 6000 * 50 * 256 * 4)
    assert (answer.findings[0].kind, answer.line) == ("oversized-request", 7)
    assert answer.allocator.limit_bytes == 200 * 2**20
