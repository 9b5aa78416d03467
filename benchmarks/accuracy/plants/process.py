"""Growth outside both Python's and TensorFlow's objects: threads, children and the C heap."""

from .plant import Needs, Plant

PLANTS = [
    Plant(
        "thread-blocked-on-full-queue",
        ("thread",),
        Needs.PYTHON,
        setup="""
            def read_ahead(slots):  # <-
                chunk = np.ones($floats, "float32")  # <-
                while True:
                    slots.put(float(chunk[0]))  # <-

            def first_value():
                slots = queue.Queue(2)
                threading.Thread(target=read_ahead, args=(slots,), daemon=True).start()  # <-
                return slots.get()
        """,
        body="first_value()  # <-",
        events=60,
    ),
    Plant(
        "pool-never-shut-down",
        ("thread",),
        Needs.PYTHON,
        setup="""
            per_thread = threading.local()
            pools = []

            def open_decoder():
                per_thread.workspace = np.ones($floats, "float32")  # <-
        """,
        body="""
            pools.append(concurrent.futures.ThreadPoolExecutor(1, initializer=open_decoder))  # <-
            pools[-1].submit(abs, step).result()  # <-
        """,
        events=60,
    ),
    Plant(
        "subprocess-never-ended",
        ("child-process",),
        Needs.PYTHON,
        setup="""
            SIMULATOR = "import sys; world = b'x' * ($floats * 4); print(flush=True); sys.stdin.read()"
            simulators = []

            def start_simulator():
                command = [sys.executable, "-S", "-c", SIMULATOR]
                simulator = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)  # <-
                simulator.stdout.readline()
                return simulator
        """,
        body="simulators.append(start_simulator())  # <-",
        events=20,
        overhead=2_700_000,
    ),
    Plant(
        "worker-keeps-what-it-loads",
        ("child-process", "python-container"),
        Needs.PYTHON,
        setup="""
            def serve(pipe):  # <-
                loaded = []
                while True:
                    loaded.append(np.full($floats, pipe.recv(), "float32"))  # <-
                    pipe.send(len(loaded))

            loader, far_end = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(target=serve, args=(far_end,), daemon=True).start()  # <-
        """,
        body="""
            loader.send(step)
            loader.recv()
        """,
    ),
    Plant(
        "lookup-table-per-call",
        ("native",),
        Needs.EAGER,
        setup="""
            def remap(ids):
                keys = tf.range($floats // 8, dtype=tf.int64)
                pairs = tf.lookup.KeyValueTensorInitializer(keys, keys + 1)  # <-
                return tf.lookup.StaticHashTable(pairs, 0).lookup(ids)  # <-
        """,
        body="remap(tf.constant([1, 2], tf.int64))  # <-",
        events=50,
        copies=1.4,
    ),
    # In both, each hole is a little too small for the next request. Blocks stay under malloc's mmap threshold.
    Plant(
        "arrays-shrunk-in-place",
        ("fragmentation",),
        Needs.PYTHON,
        setup="headers = []",
        body="""
            packets = [np.ones(24_000, "float32") for _ in range($floats // 24_000 + 1)]  # <-
            for packet in packets:
                packet.resize(1200, refcheck=False)  # <-
            headers.extend(packets)  # <-
        """,
        verdicts=("leak", "bounded"),
        side_kinds=("python-container",),
        events=30,
        megabytes=(120, 250),
    ),
    Plant(
        "read-buffers-truncated",
        ("fragmentation",),
        Needs.PYTHON,
        setup="""
            messages = []

            def receive(count):
                buffers = [bytearray(65_536) for _ in range(count)]  # <-
                for buffer in buffers:
                    del buffer[3200:]  # <-
                return buffers
        """,
        body="messages.extend(receive($floats // 16_384 + 1))  # <-",
        verdicts=("leak", "bounded"),
        side_kinds=("python-container",),
        events=30,
        megabytes=(120, 250),
    ),
]
