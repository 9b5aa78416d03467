"""What differs between versions of TensorFlow, shown on the one that is installed."""

import pytest

from tests.support.running import run_program

# An Estimator is a MonitoredSession that trains and evaluates from one line, with hooks as the keys of its fetches.
LIKE_AN_ESTIMATOR_ON_AN_UNKNOWN_VERSION = """
    import sys

    import tensorflow.compat.v1 as tf

    sys.modules["tensorflow.python.framework.versions"].__version__ = "3.0.0"
    with tf.Graph().as_default():
        weight = tf.Variable(1.0)
        loss = weight * weight
        train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
        hooks = [tf.train.NanTensorHook(loss), tf.train.StopAtStepHook(last_step=1000)]
        hooks.append(tf.train.StepCounterHook(every_n_steps=2))
        with tf.train.MonitoredSession(hooks=hooks) as session:
            for fetches in [[train, loss]] * 60 + [[loss]] * 25:
                session.run(fetches)
"""


@pytest.fixture(scope="module")
def result(preloaded, tmp_path_factory):
    outcome = preloaded.watch(tmp_path_factory.mktemp("estimator"), LIKE_AN_ESTIMATOR_ON_AN_UNKNOWN_VERSION)
    assert outcome.process.returncode == 0, outcome.process.stderr
    return outcome.result


def test_training_is_told_from_evaluation_at_one_line(result):
    assert (result["steps"], result["phases"]["train"], result["phases"]["eval"]) == (60, 60, 25)


def test_private_counters_are_not_read_on_a_version_that_was_never_checked(result):
    note = "The CPU pool probe is switched off (it has not been checked on this version of TensorFlow)."
    assert note in result["notes"]
    assert not any("Error" in note for note in result["notes"])


def test_a_stop_after_some_steps_leaves_the_programs_finally_block_its_traces_and_random_streams(tmp_path):
    source = """
        import tensorflow as tf

        tf.random.set_seed(1)
        first = float(tf.random.uniform([], seed=2))
        double = tf.function(lambda x: x * tf.constant(1.0, shape=[50_000 + x.shape[0]])[0])
        try:
            for step in range(10_000):
                double(tf.ones([step + 1]))
                [tf.random.uniform([]) for _ in range(5)]
        finally:
            kept = len(double._list_all_concrete_functions())
            print(kept >= 60, float(tf.random.uniform([], seed=2)) != first)
    """
    outcome = run_program(tmp_path, source, "--steps", "60")
    assert outcome.process.stdout == "True True\n", outcome.process.stderr
    confirmed = {finding["kind"] for finding in outcome.result["findings"] if finding["confirmed"]}
    assert confirmed == {"retrace", "kernel-cache"}
