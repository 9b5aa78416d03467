"""Steps and phases are found with no change to the program. One process watches each kind of loop in turn."""

import json

LOOPS = """
    import json
    import keras, numpy as np, tensorflow as tf, tf_keras
    import leaklab
    from leaklab.api.diagnosable import current_diagnosis

    x, y = np.ones((120, 4), "float32"), np.ones((120, 1), "float32")
    weight = tf.Variable(1.0)

    def model_of(library, **settings):
        model = library.Sequential([library.Input((4,)), library.layers.Dense(1)])
        model.compile("sgd", "mse", **settings)
        return model

    def fit(library=keras, **settings):
        model_of(library, **settings).fit(x, y, batch_size=4, epochs=2, validation_data=(x[:20], y[:20]), verbose=0)

    def fit_keras_2():
        fit(tf_keras)

    def fit_several_steps_a_call():
        fit(steps_per_execution=8)  # An epoch's last call has fewer.

    def fit_several_steps_in_keras_2():
        fit(tf_keras, steps_per_execution=8)

    def evaluate():
        model_of(keras).evaluate(x, y, batch_size=4, verbose=0)

    def predict():
        model_of(keras).predict(x, batch_size=4, verbose=0)

    def dataset():
        for batch in tf.data.Dataset.from_tensor_slices(x).batch(3):
            batch + 1

    def eager_training():
        for _ in range(35):
            with tf.GradientTape() as tape:
                loss = weight * weight
            tape.gradient(loss, weight)

    def functions():
        @tf.function
        def train():
            with tf.GradientTape() as tape:
                loss = weight * weight
            return tape.gradient(loss, weight)

        score = tf.function(lambda: weight + 1)
        for _ in range(4):
            for _ in range(10):
                train()
            for _ in range(25):
                score()

    def session():
        with tf.Graph().as_default(), tf.compat.v1.Session() as runner:
            value = tf.compat.v1.get_variable("value", [])
            update = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(value * value)
            runner.run(value.initializer)
            for step in range(45):
                runner.run(update)
                if step % 15 == 14:
                    runner.run(value)

    def marked():
        for _ in range(20):
            eager_training()
            leaklab.step()

    seen = {}

    def watch(loop):
        with leaklab.watch() as run:
            loop()
        plan = current_diagnosis(run).outlook.plan
        seen[loop.__name__] = [run.result.steps, run.result.phases, plan and plan.steps]

    # A `for` around them would be part of each one's plan.
    list(map(watch, [fit, fit_keras_2, fit_several_steps_a_call, fit_several_steps_in_keras_2, evaluate, predict,
                     dataset, eager_training, functions, session, marked]))
    print(json.dumps(seen))
"""

EXPECTED = {
    "fit": (60, {"train": 60, "eval": 10}),
    "fit_keras_2": (60, {"train": 60, "eval": 10}),
    "fit_several_steps_a_call": (60, {"train": 60}),
    "fit_several_steps_in_keras_2": (60, {"train": 60}),
    "evaluate": (30, {"eval": 30}),
    "predict": (30, {"predict": 30}),
    "dataset": (40, {}),
    "eager_training": (35, {"train": 35}),
    "functions": (40, {"train": 40, "eval": 100}),
    "session": (45, {"train": 45, "eval": 3}),
    "marked": (20, {}),
}


def test_each_kind_of_loop_has_its_steps_and_phases(preloaded, tmp_path):
    seen = json.loads(preloaded.printed_by(tmp_path, LOOPS))
    found = {name: (steps, {p: phases.get(p) for p in EXPECTED[name][1]}) for name, (steps, phases, _) in seen.items()}
    assert found == EXPECTED
    planned = {name: plan for name, (_, _, plan) in seen.items() if name != "dataset"}  # Its length has no name.
    assert planned == {name: EXPECTED[name][0] for name in planned}
