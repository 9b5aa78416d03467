"""Healthy training programs in several styles, with slots for a plant.

A line that holds only `$setup` or `$body` receives the plant's text at that indentation. `$imports` becomes the
imports that the file needs, `$data` defines `batches()` and `$noise` defines `wait_for_input()`.
"""

from dataclasses import dataclass

from .plants.plant import Needs

TF2 = frozenset({Needs.PYTHON, Needs.EAGER, Needs.DATASET})


@dataclass(frozen=True)
class Host:
    name: str
    offers: frozenset[Needs]
    files: dict[str, str]
    keras_import: str = "import keras"
    batches_in_graph: bool = False

    @property
    def uses_tensorflow(self) -> bool:
        return self.offers != {Needs.PYTHON}


ARRAY_BATCHES = """
    def batches():
        source = np.random.default_rng(0)
        while True:
            examples = source.random((8, 32), "float32")
            yield examples, examples[:, :1] * 2
"""

# An autotuned iterator can idle for seconds when it is destroyed, so only plants that are about tf.data have one.
DATASET_BATCHES = """
    def batches():
        options = tf.data.Options()
        options.autotune.enabled = False
        examples = np.random.default_rng(0).random((256, 32), "float32")
        pairs = tf.data.Dataset.from_tensor_slices((examples, examples[:, :1] * 2))
        return pairs.shuffle(64).repeat().batch(8).with_options(options)
"""

# The sleep stands for input latency, and gives a run its length without using a core.
NOISE = """
    jitter = random.Random($noise_seed)
    staging = [None]

    def wait_for_input():
        staging[0] = np.ones(jitter.randint(1, $noise_bytes), "uint8")
        time.sleep(jitter.uniform(0, 2 * $pause))
"""

FLAT = """
    $imports
    $data
    $noise
    $setup

    model = keras.Sequential([keras.Input((32,)), keras.layers.Dense(16, activation="relu"), keras.layers.Dense(1)])
    optimizer = keras.optimizers.SGD(0.01)

    @tf.function
    def train_step(features, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(features) - labels))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
        return loss

    for step, (features, labels) in zip(range($steps), batches()):
        wait_for_input()
        loss = train_step(features, labels)
        $body
    print("loss", float(loss))
"""

MODULES = {
    "train.py": """
        from project.trainer import Trainer

        if __name__ == "__main__":
            Trainer(steps=$steps).run()
    """,
    "project/__init__.py": "",
    "project/inputs.py": """
        $imports
        $data
        $noise
    """,
    "project/hooks.py": """
        $imports
        $setup

        class Hooks:
            def after_step(self, step):
                self.last_step = step
                $body
    """,
    "project/trainer.py": """
        $imports
        from project.hooks import Hooks
        from project.inputs import batches, wait_for_input

        class Trainer:
            def __init__(self, steps):
                self.steps = steps
                self.hooks = Hooks()
                self.weights = tf.Variable(tf.zeros([32, 1]))

            @tf.function
            def update(self, features, labels):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(tf.square(features @ self.weights - labels))
                self.weights.assign_sub(0.01 * tape.gradient(loss, self.weights))

            def run(self):
                stream = iter(batches())
                for step in range(self.steps):
                    wait_for_input()
                    self.update(*next(stream))
                    self.hooks.after_step(step)
    """,
}

EPOCHS = """
    $imports
    $data
    $noise
    $setup

    def main():
        weights = tf.Variable(tf.zeros([32, 1]))

        @tf.function
        def train_step(features, labels):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.abs(features @ weights - labels))
            weights.assign_sub(0.01 * tape.gradient(loss, weights))
            return loss

        stream, step = iter(batches()), 0
        for epoch in range(6):
            losses = []
            for features, labels in itertools.islice(stream, $steps // 6):
                wait_for_input()
                losses.append(float(train_step(features, labels)))
                $body
                step += 1
            print("epoch", epoch, np.mean(losses))

    if __name__ == "__main__":
        main()
"""

THREAD = """
    $imports
    $data
    $noise
    $setup

    weights = tf.Variable(tf.zeros([32, 1]))

    @tf.function
    def learn(features, labels):
        weights.assign_sub(0.001 * tf.transpose(features) @ (features @ weights - labels))

    def learner():
        for step, (features, labels) in zip(range($steps), batches()):
            wait_for_input()
            learn(features, labels)
            $body
        finished.set()

    finished = threading.Event()
    thread = threading.Thread(target=learner, name="learner")
    thread.start()
    thread.join()
    sys.exit(0 if finished.is_set() else 1)
"""

FIT = """
    $imports
    $data
    $noise
    $setup

    class Monitor(keras.callbacks.Callback):
        counter = itertools.count()

        def on_train_batch_end(self, batch, logs=None):
            step = next(self.counter)
            wait_for_input()
            $body

    model = keras.Sequential([keras.Input((32,)), keras.layers.Dense(16, activation="relu"), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(batches(), epochs=3, steps_per_epoch=$steps // 3, callbacks=[Monitor()], verbose=0)
"""

SESSION = """
    $imports
    tf.compat.v1.disable_eager_execution()
    $data
    $noise
    $setup

    features, labels = tf.compat.v1.data.make_one_shot_iterator(batches()).get_next()
    hidden = tf.nn.relu(features @ tf.compat.v1.get_variable("hidden", [32, 16]))
    loss = tf.reduce_mean(tf.square(hidden @ tf.compat.v1.get_variable("output", [16, 1]) - labels))
    train_op = tf.compat.v1.train.GradientDescentOptimizer(0.01).minimize(loss)

    with tf.compat.v1.Session() as session:
        session.run(tf.compat.v1.global_variables_initializer())
        for step in range($steps):
            wait_for_input()
            session.run([train_op, loss])
            $body
"""

EAGER = """
    $imports
    $data
    $noise
    $setup

    weights = tf.Variable(tf.zeros([32, 1]))
    stream = iter(batches())
    step = 0
    while step < $steps:
        wait_for_input()
        features, labels = next(stream)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.matmul(features, weights) - labels))
        weights.assign_sub(0.01 * tape.gradient(loss, weights))
        $body
        step += 1
"""

NUMPY = """
    $imports
    $data
    $noise
    $setup

    weights = np.zeros((32, 1), "float32")
    for step, (features, labels) in zip(range($steps), batches()):
        wait_for_input()
        weights -= 0.001 * features.T @ (features @ weights - labels)
        $body
"""

AGENT = """
    $imports
    $data
    $noise
    $setup

    class Agent:
        def __init__(self):
            self.weights = np.zeros((32, 1), "float32")

        def learn(self, features, labels):
            self.weights -= 0.001 * features.T @ (features @ self.weights - labels)

        def play(self, stream):
            step = 0
            while step < $steps:
                wait_for_input()
                self.learn(*next(stream))
                $body
                step += 1

    if __name__ == "__main__":
        Agent().play(batches())
"""

HOSTS = [
    Host("flat", TF2, {"train.py": FLAT}),
    Host("modules", TF2, MODULES),
    Host("epochs", TF2, {"train.py": EPOCHS}),
    Host("thread", TF2, {"train.py": THREAD}),
    Host("fit", TF2, {"train.py": FIT}),
    Host("tf_keras", TF2, {"train.py": FIT}, keras_import="import tf_keras as keras"),
    Host("eager", TF2, {"train.py": EAGER}),
    Host(
        "session", frozenset({Needs.PYTHON, Needs.SESSION, Needs.DATASET}), {"train.py": SESSION}, batches_in_graph=True
    ),
    Host("numpy", frozenset({Needs.PYTHON}), {"train.py": NUMPY}),
    Host("agent", frozenset({Needs.PYTHON}), {"train.py": AGENT}),
]
