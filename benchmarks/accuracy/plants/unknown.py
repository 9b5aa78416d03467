"""Faults for which leaklab has no rule of its own. They tempt it to blame whatever else it has counted."""

from .plant import Needs, Plant

# A Python object keeps the memory alive, and C code holds it.
BEHIND_A_HANDLE = ("native", "python-container")

PLANTS = [
    Plant(
        "c-buffer-never-freed",
        ("native",),
        Needs.PYTHON,
        setup="""
            libc = ctypes.CDLL(None)
            libc.malloc.restype = ctypes.c_void_p

            def resample(size):
                output = libc.malloc(size)  # <-
                ctypes.memset(output, 1, size)  # <-
        """,
        body="resample($floats * 4)  # <-",
    ),
    Plant(
        "database-in-memory",
        ("native",),
        Needs.PYTHON,
        setup="""
            journal = sqlite3.connect(":memory:", check_same_thread=False)  # <-
            journal.execute("create table outputs (step, data)")
        """,
        body='journal.execute("insert into outputs values (?, ?)", (step, b"x" * ($floats * 4)))  # <-',
    ),
    Plant(
        "c-buffers-behind-handles",
        BEHIND_A_HANDLE,
        Needs.PYTHON,
        setup="""
            runtime = ctypes.CDLL(None)
            runtime.malloc.restype = ctypes.c_void_p

            class Mesh:
                def __init__(self, size):
                    self.address = ctypes.c_void_p(runtime.malloc(size))  # <-
                    ctypes.memset(self.address, 1, size)  # <-

                def __del__(self, free=runtime.free):
                    free(self.address)

            meshes = []
        """,
        body="meshes.append(Mesh($floats * 4))  # <-",
        events=40,
    ),
    Plant(
        "anonymous-mappings",
        BEHIND_A_HANDLE,
        Needs.PYTHON,
        setup="segments = []",
        body="""
            segments.append(mmap.mmap(-1, $floats * 4, flags=mmap.MAP_PRIVATE))  # <-
            segments[-1].write(b"x" * ($floats * 4))  # <-
        """,
    ),
    Plant(
        "stream-never-rewound",
        BEHIND_A_HANDLE,
        Needs.PYTHON,
        setup="transcript = io.BytesIO()  # <-",
        body='transcript.write(b"x" * ($floats * 4))  # <-',
    ),
    Plant(
        "tee-with-a-branch-left-behind",
        ("iterator", "python-container"),
        Needs.PYTHON,
        setup="""
            def clips():
                while True:
                    yield np.ones($floats, "float32")  # <-

            for_training, for_review = itertools.tee(clips())  # <-
        """,
        body="next(for_training)  # <-",
    ),
    Plant(
        "list-inside-a-library",
        ("python-container",),
        Needs.PYTHON,
        library="""
            class _Run:
                def __init__(self):
                    self._unsent = []

            _active = _Run()

            def log_artifact(name, value):
                _active._unsent.append({"name": name, "value": value})
        """,
        body='toolkit.log_artifact("sample", np.ones($floats, "float32"))  # <-',
    ),
    Plant(
        "closure-inside-a-library",
        ("python-cache", "python-container"),
        Needs.PYTHON,
        library="""
            def _remembering(compute):
                known = {}

                def lookup(*key):
                    if key not in known:
                        known[key] = compute(*key)
                    return known[key]

                return lookup

            @_remembering
            def glyphs(text, size):
                return bytearray(b"x") * size
        """,
        body='toolkit.glyphs(f"caption {step}", $floats * 4)  # <-',
    ),
    Plant(
        "local-of-a-library-thread",
        ("python-container", "thread"),
        Needs.PYTHON,
        library="""
            import queue
            import threading

            _outbox = queue.Queue()

            def _upload():
                to_retry = []
                while True:
                    to_retry.append(_outbox.get())

            def send(payload):
                _outbox.put(payload)

            threading.Thread(target=_upload, daemon=True).start()
        """,
        body='toolkit.send(np.ones($floats, "float32"))  # <-',
    ),
    Plant(
        "generator-on-the-pipeline-thread",
        ("python-container", "iterator"),
        Needs.DATASET,
        setup="""
            def read_scans():  # <-
                already_read = []  # <-
                while True:
                    scan = np.ones((8, $floats // 8 + 33), "float32")  # <-
                    already_read.append(scan)  # <-
                    yield scan[:, :32], scan[:, 32:33]

            def batches():
                options = tf.data.Options()
                options.autotune.enabled = False
                signature = (tf.TensorSpec([8, 32]), tf.TensorSpec([8, 1]))
                scans = tf.data.Dataset.from_generator(read_scans, output_signature=signature)  # <-
                return scans.prefetch(2).with_options(options)
        """,
    ),
    Plant(
        "variable-that-grows",
        (*BEHIND_A_HANDLE, "model-churn"),
        Needs.EAGER,
        setup="memory_bank = tf.Variable(tf.zeros([0, 256]), shape=[None, 256], trainable=False)  # <-",
        body="memory_bank.assign(tf.concat([memory_bank, tf.ones([$rows, 256])], 0))  # <-",
        events=50,
        megabytes=(20, 90),  # Each copy doubles it for a moment, which must stay under a spike.
    ),
    Plant(
        "mutable-table-that-grows",
        BEHIND_A_HANDLE,
        Needs.EAGER,
        setup="seen_ids = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, tf.zeros([256]))  # <-",
        body="seen_ids.insert(tf.range($rows, dtype=tf.int64) + step * $rows, tf.ones([$rows, 256]))  # <-",
    ),
]
