"""Growth inside TensorFlow's runtime: traces, graphs, models, tapes and kernels."""

from .plant import Needs, Plant

PLANTS = [
    Plant(
        "retrace-python-number",
        ("retrace",),
        Needs.EAGER,
        setup="""
            codebook = np.random.rand($rows, 256).astype("float32")

            @tf.function  # <-
            def code_usage(query, temperature):  # <-
                return tf.reduce_max(tf.nn.softmax(tf.linalg.matvec(codebook, query) / temperature))
        """,
        body="code_usage(tf.ones(256), 1.0 + step / 1000)  # <-",
        events=50,
        copies=7,
        overhead=200_000,
    ),
    Plant(
        "retrace-new-length",
        ("retrace",),
        Needs.EAGER,
        setup="""
            class Aligner:
                def __init__(self):
                    self.templates = np.random.rand(256, $rows).astype("float32")

                @tf.function  # <-
                def cost(self, frames):  # <-
                    return tf.reduce_min(tf.reduce_mean(frames["mel"], 0, keepdims=True) @ self.templates)

            aligner = Aligner()
        """,
        body="""
            utterance = {"mel": tf.ones([10 + step * 37 % 1009, 256])}
            aligner.cost(utterance)  # <-
        """,
        events=50,
        copies=7,
        overhead=200_000,
    ),
    Plant(
        "retrace-deep-graph",
        ("retrace",),
        Needs.EAGER,
        setup="""
            @tf.function  # <-
            def simulate(position, options):  # <-
                for _ in range(40):
                    position = position + options[1] * tf.sin(position)
                return position
        """,
        body='simulate(tf.ones(8), ("euler", 1 / (step + 2)))  # <-',
        events=40,
        overhead=1_050_000,
    ),
    Plant(
        "function-compiled-in-loop",
        ("function-churn",),
        Needs.EAGER,
        setup="""
            basis = np.random.rand($rows, 256).astype("float32")

            def sharpness(vector):
                @tf.function(jit_compile=True)  # <-
                def curvature(x):  # <-
                    return x * basis

                return curvature(vector)  # <-
        """,
        body="sharpness(tf.ones(256))  # <-",
        events=25,
        copies=3,
        may_start_late=False,
        overhead=2_000_000,
    ),
    Plant(
        "function-kept-per-snapshot",
        ("function-churn",),
        Needs.EAGER,
        setup="""
            opponents = []

            def freeze_policy():
                table = np.random.rand($rows, 256).astype("float32")
                policy = tf.function(lambda state: tf.argmax(tf.linalg.matvec(table, state)))  # <-
                policy(tf.ones(256))  # <-
                return policy
        """,
        body="opponents.append(freeze_policy())  # <-",
        events=50,
        copies=8,
        overhead=200_000,
    ),
    Plant(
        "graph-assign-constant",
        ("graph-growth",),
        Needs.SESSION,
        setup='shadow = tf.compat.v1.get_variable("shadow", [$rows, 256], trainable=False)',
        body='session.run(shadow.assign(np.random.rand($rows, 256).astype("float32")))  # <-',
        events=40,
        copies=7,
    ),
    Plant(
        "graph-metric-in-loop",
        ("graph-growth",),
        Needs.SESSION,
        setup="""
            def weight_norm():
                moments = [tf.nn.moments(v, [0, 1]) for v in tf.compat.v1.trainable_variables()]  # <-
                squares = [tf.square(mean) + variance for mean, variance in moments]  # <-
                return tf.sqrt(tf.add_n(squares))  # <-
        """,
        body="session.run(weight_norm())  # <-",
        events=60,
        overhead=340_000,
    ),
    Plant(
        "model-kept-in-ensemble",
        ("model-churn",),
        Needs.EAGER,
        setup="""
            ensemble = []

            def new_member():
                member = keras.Sequential([keras.Input((256,)), keras.layers.Dense($rows)])  # <-
                member(tf.ones([1, 256]))  # <-
                return member
        """,
        body="ensemble.append(new_member())  # <-",
        events=50,
        overhead=200_000,
    ),
    Plant(
        "variable-made-in-call",
        ("model-churn",),
        Needs.EAGER,
        setup="""
            class Adapter(tf.Module):
                def __init__(self):
                    super().__init__()
                    self.kernels = []

                def __call__(self, x):
                    kernel = tf.Variable(np.random.rand(256, $rows).astype("float32"))  # <-
                    self.kernels.append(kernel)  # <-
                    return x @ kernel

            adapter = Adapter()
        """,
        body="adapter(tf.ones([1, 256]))  # <-",
        events=100,
    ),
    Plant(
        "tape-entered-again",
        ("tape",),
        Needs.EAGER,
        setup="""
            gain = tf.Variable(0.9)
            memory = {"state": tf.ones([$rows, 256])}
            long_tape = tf.GradientTape(persistent=True)  # <-
        """,
        body="""
            with long_tape:  # <-
                memory["state"] = tf.tanh(gain * memory["state"])  # <-
        """,
    ),
    Plant(
        "tape-kept-for-later",
        ("tape",),
        Needs.EAGER,
        setup="""
            saliency_jobs = []

            def record_saliency():
                image = tf.fill([$rows, 256], 0.5)  # <-
                with tf.GradientTape() as recorder:  # <-
                    recorder.watch(image)
                    score = tf.reduce_sum(tf.sigmoid(tf.tanh(image)))  # <-
                return recorder, score
        """,
        body="saliency_jobs.append(record_saliency())  # <-",
        events=100,
        copies=2,
    ),
    Plant(
        "kernel-per-seeded-shuffle",
        ("kernel-cache",),
        Needs.EAGER,
        setup="tf.random.set_seed(7)",
        body="""
            for _ in range(3):
                tf.random.shuffle(tf.range(16))  # <-
        """,
        may_start_late=False,
        overhead=105_000,
    ),
    Plant(
        "kernel-per-compiled-shape",
        ("kernel-cache",),
        Needs.EAGER,
        setup="""
            embeddings = np.random.rand(1000).astype("float32")

            @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None], tf.int32)])  # <-
            def embed(tokens):  # <-
                return tf.gather(embeddings, tokens)
        """,
        body="embed(tf.range(step + 2))  # <-",
        events=110,
        may_start_late=False,
        overhead=530_000,
    ),
]
