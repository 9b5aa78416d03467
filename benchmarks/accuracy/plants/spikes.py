"""Memory that one phase or one input needs, and gives back."""

from functools import partial

from .plant import Needs, Plant

# A spike's size is that of one event, so $floats is not divided among the events.
spike = partial(Plant, verdicts=("spike",), megabytes=(250, 500), full_at=0, may_start_late=False, earliest_cut=0.65)

PLANTS = [
    spike(
        "evaluation-in-one-batch",
        ("phase-spike",),
        Needs.EAGER,
        setup="""
            held_out = np.ones(($rows, 4), "float32")  # <-
            projection = tf.ones([4, 256])

            @tf.function  # <-
            def eval_step(examples):  # <-
                hidden = examples @ projection  # <-
                return tf.reduce_mean(hidden * tf.math.cumsum(hidden, axis=1))  # <-

            def evaluate():  # <-
                return float(eval_step(held_out))  # <-
        """,
        body="evaluate()  # <-",
        events=3,
        copies=3,
    ),
    spike(
        "statistics-before-training",
        ("phase-spike",),
        Needs.PYTHON,
        setup="""
            def corpus_deviation():  # <-
                corpus = np.ones(($rows, 256), "float32")  # <-
                return corpus.std(axis=0)  # <-

            deviation = corpus_deviation()  # <-
        """,
        copies=2,
    ),
    spike(
        "checkpoint-built-in-memory",
        ("phase-spike",),
        Needs.PYTHON,
        setup="""
            def save_checkpoint():  # <-
                dense = np.ones($floats, "float32")  # <-
                blob = dense.tobytes()  # <-
                return zlib.crc32(blob)  # <-
        """,
        body="save_checkpoint()  # <-",
        events=3,
        copies=2,
    ),
    spike(
        "one-long-document",
        ("outlier-input",),
        Needs.EAGER,
        setup="""
            vocabulary = tf.ones([100, 256])
            lengths = np.random.default_rng(1).integers(40, 120, $steps)
            lengths[[$steps // 3, $steps * 4 // 5]] = $rows  # <-

            @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])  # <-
            def encode(tokens):  # <-
                vectors = tf.gather(vocabulary, tokens)  # <-
                return tf.reduce_mean(vectors * tf.math.cumsum(vectors, axis=1))  # <-
        """,
        body='encode(np.zeros(lengths[step], "int32"))  # <-',
        copies=3,
    ),
    spike(
        "one-large-point-cloud",
        ("outlier-input",),
        Needs.SESSION,
        setup="""
            points = tf.compat.v1.placeholder(tf.float32, [None, 3], name="points")  # <-
            lifted = points @ tf.ones([3, 256])  # <-
            extent = tf.reduce_mean(lifted * tf.math.cumsum(lifted, axis=1))  # <-
        """,
        body="""
            count = $rows if step == $steps * 3 // 5 else 100 + step % 50  # <-
            session.run(extent, {points: np.ones((count, 3), "float32")})  # <-
        """,
        copies=3,
    ),
]
