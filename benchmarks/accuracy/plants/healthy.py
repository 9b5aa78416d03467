"""Behaviour that resembles a leak for a while and is none."""

from functools import partial

from .pipelines import RECORDS
from .plant import Needs, Plant, Role

# The kinds and lines of a healthy plant say what holds its memory, which a finding may truly state.
healthy = partial(Plant, kinds=(), role=Role.HEALTHY, verdicts=("steady", "bounded"), full_at=0, may_start_late=False)
container = partial(healthy, kinds=("python-container",))

PLANTS = [
    healthy("nothing", needs=Needs.PYTHON),
    container(
        "list-of-losses",
        needs=Needs.PYTHON,
        setup="curve = []",
        body="curve.append((step, 1 / (step + 1)))  # <-",
    ),
    container(
        "list-of-scalar-tensors",
        needs=Needs.EAGER,
        setup="curve = []",
        body="curve.append(tf.reduce_mean(tf.fill([4], float(step))))  # <-",
    ),
    healthy(
        "shards-loaded-during-warm-up",
        kinds=("python-cache", "python-container"),
        needs=Needs.PYTHON,
        setup="shards = {}",
        body="""
            if step % ($steps // 6) not in shards:
                shards[step % ($steps // 6)] = np.ones($floats, "float32")  # <-
        """,
        copies=1 / 6,
    ),
    container(
        "flushed-at-intervals",
        needs=Needs.PYTHON,
        setup="pending = []",
        body="""
            pending.append(np.ones($floats, "float32"))  # <-
            if len(pending) > $steps // 6:
                pending.clear()
        """,
        megabytes=(20, 80),
        copies=1 / 6,
        earliest_cut=0.55,
    ),
    container(
        "rollouts-of-even-length",
        needs=Needs.PYTHON,
        setup='rollout = {"frames": []}',
        body="""
            if step % ($steps // 12) == 0:
                rollout["frames"] = []
            rollout["frames"].append(np.ones($floats, "float32"))  # <-
        """,
        megabytes=(20, 80),
        copies=1 / 12,
    ),
    healthy(
        "mapped-data-set",
        needs=Needs.PYTHON,
        setup="""
            archive = tempfile.TemporaryFile(dir=".")
            archive.truncate($steps * $floats * 4)
            corpus = np.memmap(archive, "float32", "r", shape=($steps, $floats))
        """,
        body="corpus[step].sum()",
    ),
    healthy(
        "memo-with-limit",
        kinds=("python-cache",),
        needs=Needs.PYTHON,
        setup="""
            @functools.lru_cache(maxsize=$steps // 4)  # <-
            def load_tile(index):  # <-
                return np.full($floats, index, "float32")  # <-
        """,
        body="load_tile(step)  # <-",
        copies=0.25,
    ),
    container(
        "one-allocation-halfway",
        needs=Needs.PYTHON,
        setup="averages = {}",
        body="""
            if step == $steps // 2:
                averages["weights"] = np.ones($floats * $events, "float32")  # <-
        """,
        megabytes=(20, 100),
    ),
    healthy(
        "threads-joined",
        needs=Needs.PYTHON,
        body="""
            with concurrent.futures.ThreadPoolExecutor(2) as workers:
                sum(workers.map(lambda size: np.ones(size, "float32").sum(), [$floats, $floats]))
        """,
        events=60,
    ),
    healthy(
        "cycles-collected",
        kinds=("gc-cycle",),
        needs=Needs.PYTHON,
        setup="""
            class Tree:  # <-
                def __init__(self):
                    self.values = np.ones($floats, "float32")  # <-
                    self.leaves = [[self] for _ in range(40)]  # <-
        """,
        body="Tree()  # <-",
        megabytes=(20, 60),
    ),
    healthy(
        "bucketed-lengths",
        kinds=("retrace",),
        needs=Needs.EAGER,
        setup="""
            @tf.function  # <-
            def summarise(tokens):  # <-
                return tf.reduce_mean(tf.tanh(tokens) * tokens, axis=0)
        """,
        body="summarise(tf.ones([16 * np.random.randint(1, 13), 8]))  # <-",
    ),
    healthy(
        "any-length-under-signature",
        needs=Needs.EAGER,
        setup="""
            @tf.function(input_signature=[tf.TensorSpec([None, 8])])
            def summarise(tokens):
                return tf.reduce_mean(tf.tanh(tokens), axis=0)
        """,
        body="summarise(tf.ones([step + 1, 8]))",
    ),
    healthy(
        "evaluation-in-small-batches",
        needs=Needs.EAGER,
        setup="""
            held_out = tf.data.Dataset.from_tensor_slices(np.ones((160, 32), "float32")).batch(8)
            eval_step = tf.function(lambda examples: tf.reduce_mean(tf.tanh(examples)))
        """,
        body="np.mean([eval_step(examples) for examples in held_out])",
        events=8,
    ),
    healthy(
        "assign-through-placeholder",
        needs=Needs.SESSION,
        setup="""
            shadow = tf.compat.v1.get_variable("shadow", [$rows, 256], trainable=False)
            new_shadow = tf.compat.v1.placeholder(tf.float32, shadow.shape)
            update_shadow = shadow.assign(new_shadow)
        """,
        body='session.run(update_shadow, {new_shadow: np.ones(($rows, 256), "float32")})',
        events=40,
    ),
    healthy(
        "small-cache-and-shuffle",
        kinds=("dataset-cache", "dataset-buffer"),
        needs=Needs.DATASET,
        setup=RECORDS
        + """
            def batches():
                return tf.data.Dataset.range($steps // 8).map(decode).cache().shuffle(16).repeat().map(split)  # <-
        """,
    ),
    healthy(
        "cache-on-disk",
        needs=Needs.DATASET,
        setup=RECORDS
        + """
            scratch = tempfile.TemporaryDirectory()

            def batches():
                records = tf.data.Dataset.range($steps // 2).map(decode)
                return records.cache(f"{scratch.name}/records").repeat().map(split).prefetch(2)
        """,
        megabytes=(20, 100),
    ),
]
