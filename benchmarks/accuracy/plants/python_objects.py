"""Growth that Python objects hold: containers, memos and cycles."""

from .plant import Needs, Plant

PLANTS = [
    Plant(
        "list-of-arrays",
        ("python-container",),
        Needs.PYTHON,
        setup="predictions = []",
        body='predictions.append(np.full($floats, step, "float32"))  # <-',
    ),
    Plant(
        "tensors-in-attribute",
        ("python-container",),
        Needs.EAGER,
        setup="""
            class Tracker:
                def __init__(self):
                    self.series = collections.defaultdict(list)

                def log(self, name, value):
                    self.series[name].append(value)  # <-

            tracker = Tracker()
        """,
        body='tracker.log("attention", tf.fill([$rows, 256], float(step)))  # <-',
    ),
    Plant(
        "small-records",
        ("python-container",),
        Needs.PYTHON,
        setup="audit = []",
        body='audit.extend({"id": f"{step}-{n}", "score": n / 7} for n in range($floats // 66))  # <-',
        megabytes=(20, 80),
    ),
    Plant(
        "views-pin-their-base",
        ("python-container",),
        Needs.PYTHON,
        setup="thumbnails = []",
        body="""
            frame = np.ones(($rows, 256), "float32")  # <-
            thumbnails.append(frame[:2, :2])  # <-
        """,
    ),
    Plant(
        "exceptions-keep-frames",
        ("python-container",),
        Needs.PYTHON,
        setup="""
            failures = []

            def parse_record():
                payload = np.ones($floats, "float32")  # <-
                raise ValueError(f"bad checksum in {payload.size} values")
        """,
        body="""
            try:
                parse_record()
            except ValueError as error:
                failures.append(error)  # <-
        """,
        events=100,
    ),
    Plant(
        "closures-in-registry",
        ("python-container",),
        Needs.PYTHON,
        setup="""
            at_end = []

            def defer_summary(values):
                at_end.append(lambda: values.mean())  # <-
        """,
        body='defer_summary(np.ones($floats, "float32"))  # <-',
    ),
    # In both sawtooths the floor is flat, and only the peaks rise.
    Plant(
        "episodes-ever-longer",
        ("python-container",),
        Needs.PYTHON,
        setup="""
            episode = []  # <-
            episode_ends = {round($steps * (number / 8) ** 2) for number in range(8)}
        """,
        body="""
            if step in episode_ends:
                episode.clear()
            episode.append(np.ones($floats, "float32"))  # <-
        """,
        megabytes=(60, 200),
        copies=15 / 64,
        may_start_late=False,
        earliest_cut=0.6,
    ),
    Plant(
        "frames-ever-larger",
        ("python-container",),
        Needs.PYTHON,
        setup="chunk = []  # <-",
        body="""
            stage, offset = divmod(step * 8, $steps)
            if offset < 8:
                chunk.clear()
            chunk.append(np.ones($floats * (stage + 1) // 8, "float32"))  # <-
        """,
        megabytes=(60, 200),
        copies=1 / 8,
        may_start_late=False,
        earliest_cut=0.6,
    ),
    Plant(
        "lru-cache-without-limit",
        ("python-cache",),
        Needs.PYTHON,
        setup="""
            @functools.lru_cache(maxsize=None)  # <-
            def filter_bank(pitch):  # <-
                return np.full($floats, pitch, "float32")  # <-
        """,
        body="filter_bank(440 + step / 3)  # <-",
    ),
    Plant(
        "dict-keyed-by-input",
        ("python-cache",),
        Needs.PYTHON,
        setup="""
            class Embedder:
                def __init__(self):
                    self._known = {}

                def embed(self, text):
                    if text not in self._known:
                        self._known[text] = np.full($floats, len(text), "float32")  # <-
                    return self._known[text]

            embedder = Embedder()
        """,
        body='embedder.embed(f"query {step}")  # <-',
    ),
    Plant(
        "cycles-with-collector-off",
        ("gc-cycle",),
        Needs.PYTHON,
        setup="""
            gc.disable()  # <-

            class Sample:  # <-
                def __init__(self):
                    self.pixels = np.ones($floats, "float32")  # <-
                    self.on_done = self.release  # <-

                def release(self):
                    self.pixels = None
        """,
        body="Sample()  # <-",
    ),
    Plant(
        "cycles-in-oldest-generation",
        ("gc-cycle",),
        Needs.EAGER,  # Full collections are rare only beside TensorFlow's many long-lived objects.
        setup="""
            class SearchTree:  # <-
                def __init__(self):
                    self.values = np.ones($floats, "float32")  # <-
                    self.leaves = [[self] for _ in range(250)]  # <-

            recent_trees = collections.deque(maxlen=34)
        """,
        body="recent_trees.append(SearchTree())  # <-",
        verdicts=("leak", "bounded"),  # Bounded in those runs in which a full collection does come.
        events=150,
        megabytes=(60, 200),
        full_at=0,  # For the same reason, "levelled off" may be true.
        may_start_late=False,
    ),
]
