"""Growth in tf.data: caches, buffers and iterators."""

from .plant import Needs, Plant

# One element is one batch of wide records, of which training reads a corner.
RECORDS = """
            def decode(index):
                return tf.random.stateless_uniform([8, $floats // 8 + 33], tf.stack([index, 1]))

            def split(record):
                return record[:, :32], record[:, 32:33]
"""

PLANTS = [
    Plant(
        "cache-larger-than-run",
        ("dataset-cache",),
        Needs.DATASET,
        setup=RECORDS
        + """
            def batches():
                records = tf.data.Dataset.range($steps * 12).map(decode)
                records = records.cache()  # <-
                return records.repeat().map(split).prefetch(2)
        """,
        verdicts=("bounded",),
        full_at=12,
    ),
    Plant(
        "cache-after-repeat",
        ("dataset-cache",),
        Needs.DATASET,
        setup=RECORDS
        + """
            def batches():
                return (
                    tf.data.Dataset.range(40)
                    .repeat()
                    .map(decode, num_parallel_calls=2)
                    .cache()  # <-
                    .map(split)
                )
        """,
    ),
    Plant(
        "cache-full-halfway",
        ("dataset-cache",),
        Needs.DATASET,
        setup=RECORDS
        + """
            def keep_in_memory(dataset):
                return dataset.cache()  # <-

            def batches():
                return keep_in_memory(tf.data.Dataset.range($steps // 2).map(decode)).repeat().shuffle(4).map(split)
        """,
        verdicts=("bounded",),
        megabytes=(120, 200),
        copies=0.5,
        full_at=0.5,
    ),
    Plant(
        "shuffle-after-decode",
        ("dataset-buffer",),
        Needs.DATASET,
        setup=RECORDS
        + """
            def batches():
                records = tf.data.Dataset.range(10**6).shuffle(1000).map(decode)
                records = records.shuffle($steps)  # <-
                return records.map(split).prefetch(1)
        """,
        full_at=0,
        verdicts=("bounded",),
        megabytes=(120, 200),
    ),
    Plant(
        "prefetch-too-deep",
        ("dataset-buffer",),
        Needs.DATASET,
        setup=RECORDS
        + """
            def batches():
                records = tf.data.Dataset.range(10**6).map(decode)
                records = records.prefetch($steps)  # <-
                return records.map(split)
        """,
        full_at=0,
        verdicts=("bounded",),
        megabytes=(120, 200),
    ),
    Plant(
        "iterator-per-shard",
        ("iterator",),
        Needs.EAGER,
        setup="""
            plain = tf.data.Options()
            plain.autotune.enabled = False
            shard = tf.data.Dataset.range(999).map(lambda i: tf.fill([$floats // 16], float(i))).shuffle(16)
            shard = shard.with_options(plain)
            readers = {}
        """,
        body="""
            readers[step] = iter(shard)  # <-
            next(readers[step])  # <-
        """,
        events=50,
        overhead=220_000,
    ),
    Plant(
        "iterator-kept-by-preview",
        ("iterator",),
        Needs.EAGER,
        setup="""
            plain = tf.data.Options()
            plain.autotune.enabled = False
            samples = tf.data.Dataset.range(999).map(lambda i: tf.fill([$floats // 8], float(i))).shuffle(8)
            samples = samples.with_options(plain)

            class Preview:
                def __init__(self):
                    self.source = samples.as_numpy_iterator()  # <-
                    self.brightness = next(self.source).mean()  # <-

            previews = []
        """,
        body="previews.append(Preview())  # <-",
        events=50,
        overhead=220_000,
    ),
    Plant(
        "generator-left-half-read",
        ("iterator",),
        Needs.PYTHON,
        setup="""
            def windows():
                recording = np.ones($floats, "float32")  # <-
                for offset in range(0, len(recording), 64):
                    yield float(recording[offset])

            open_recordings = []
        """,
        body="""
            open_recordings.append(windows())  # <-
            next(open_recordings[-1])  # <-
        """,
    ),
]
