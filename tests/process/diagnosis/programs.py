"""Programs without TensorFlow, with one known fault each or none. Model-labelled."""

from tests.support.cases import Case

NUMPY = "import time\nimport numpy as np\n"

CASES = {
    "attribute_path_in_a_plain_loop": Case(
        NUMPY
        + """
class Trainer:
    def __init__(self):
        self.history = {"train": [], "val": []}

    def step(self, number):
        self.history["train"].append(float(number))
        self.history["val"].append(np.ones(50_000, "float32"))  # <-
        time.sleep(0.005)

def main():
    trainer = Trainer()
    for number in range(400):
        trainer.step(number)

main()
""",
        "leak",
        "python-container",
        'trainer.history["val"]',
        200_000,
    ),
    "array_of_objects": Case(
        NUMPY
        + """
results = np.empty(50_000, object)
for number in range(400):
    results[number] = np.ones(50_000, "float32")  # <-
    time.sleep(0.004)
""",
        "bounded",
        "python-container",
        "results",
        200_000,
    ),
    "tee_with_a_branch_that_lags": Case(
        NUMPY
        + """
import itertools
clips = (np.ones(50_000, "float32") for _ in itertools.count())
for_training, for_review = itertools.tee(clips)  # <-
for number in range(400):
    next(for_training)
    time.sleep(0.004)
""",
        "leak",
        "python-container",
        "for_review",
        200_000,
    ),
    "text_buffer": Case(
        """
import io, time
report = io.StringIO()
for number in range(400):
    report.write(f"{number:>100000}")  # <-
    time.sleep(0.004)
""",
        "leak",
        "python-container",
        "report",
        100_000,
    ),
    "chain_of_states": Case(
        NUMPY
        + """
class State:
    def __init__(self, before):
        self.before, self.values = before, np.ones(50_000, "float32")

state = None
for number in range(400):
    state = State(state)  # <-
    time.sleep(0.004)
""",
        "leak",
        "python-container",
        "state",
        200_000,
    ),
    "array_grown_by_concatenation": Case(
        NUMPY
        + """
scores = np.zeros((0, 10_000), "float32")
done = 0
while done < 400:
    scores = np.concatenate([scores, np.ones((2, 10_000), "float32")])  # <-
    time.sleep(0.004)
    done += 1
""",
        "leak",
        "python-container",
        "scores",
        80_000,
    ),
    "log_records_in_a_handler": Case(
        NUMPY
        + """
import logging, logging.handlers
log = logging.getLogger("job")
log.addHandler(logging.handlers.MemoryHandler(10**6))
log.setLevel(logging.INFO)
for step in range(400):
    log.info("activations %s", np.ones(40_000, "float32"))  # <-
    time.sleep(0.005)
""",
        "leak",
        "python-container",
        "log.handlers[0].buffer",
        160_000,
    ),
    "memo_in_a_thread_from_halfway": Case(
        NUMPY
        + """
import threading
known = {}

def features(key):
    if key not in known:
        known[key] = np.ones(60_000, "float32")  # <-
    return known[key]

def work():
    for step in range(600):
        features(step % 4 if step < 300 else step)
        time.sleep(0.005)

worker = threading.Thread(target=work)
worker.start()
worker.join()
""",
        "leak",
        "python-cache",
        "known",
        120_000,
    ),
    "local_of_a_loader_thread": Case(
        NUMPY
        + """
import queue, threading
import leaklab
ready = queue.Queue(2)

def load():
    seen = []
    while True:
        seen.append(np.ones(50_000, "float32"))  # <-
        ready.put(len(seen))

threading.Thread(target=load, daemon=True).start()
for _ in range(400):
    ready.get()
    time.sleep(0.004)
    leaklab.step()
""",
        "leak",
        "python-container",
        "seen",
        200_000,
    ),
    "one_line_fills_several_lists": Case(
        NUMPY
        + """
history = {"gradients": [], "weights": [], "activations": []}
for step in range(400):
    for name in history:
        history[name].append(np.ones(20_000, "float32"))  # <-
    time.sleep(0.005)
""",
        "leak",
        "python-container",
        None,
        240_000,
    ),
    "mappings_never_closed": Case(
        NUMPY
        + """
import mmap
blocks = []
for step in range(400):
    blocks.append(mmap.mmap(-1, 500_000))  # <-
    blocks[-1].write(b"x" * 500_000)
    time.sleep(0.006)
""",
        "leak",
        "native",
        None,
        500_000,
    ),
    "bounded_deque_still_filling": Case(
        NUMPY
        + """
import collections
replay = collections.deque(maxlen=5000)
for step in range(400):
    replay.append(np.ones(50_000, "float32"))  # <-
    time.sleep(0.005)
""",
        "bounded",
        "python-container",
        "replay",
        200_000,
    ),
    "list_capped_by_hand": Case(
        NUMPY
        + """
recent = []
for step in range(500):
    recent.append(np.ones(25_000, "float32"))
    del recent[:-380]
    time.sleep(0.005)
""",
        "steady",
    ),
    "native_leak_beside_a_buffer_of_varying_size": Case(
        NUMPY
        + """
import ctypes, random

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
sizes = random.Random(2)
for step in range(900):
    batch = np.ones(sizes.randint(1, 12_000_000), "uint8")
    ctypes.memset(libc.malloc(100_000), 1, 100_000)  # <-
    time.sleep(0.005)
""",
        "leak",
        "native",
    ),
    "a_few_steps": Case(NUMPY + "import leaklab\nfor _ in range(5):\n    leaklab.step()\n", "inconclusive"),
    "pools_never_shut_down": Case(
        NUMPY
        + """
import concurrent.futures, threading
import leaklab
per_thread = threading.local()
pools = []

def open_decoder():
    per_thread.workspace = np.ones(500_000, "float32")

for step in range(320):
    time.sleep(0.004)
    if step % 8 == 4:
        pools.append(concurrent.futures.ThreadPoolExecutor(1, initializer=open_decoder))  # <-
        pools[-1].submit(abs, step).result()  # <-
    leaklab.step()
""",
        "leak",
        "thread",
        "pools",
    ),
    "cycles_with_the_collector_off": Case(
        NUMPY
        + """
import gc
import leaklab
gc.disable()

class Sample:
    def __init__(self):
        self.pixels = np.ones(50_000, "float32")  # <-
        self.on_done = self.release  # <-

    def release(self):
        self.pixels = None

for step in range(300):
    Sample()  # <-
    time.sleep(0.004)
    leaklab.step()
""",
        "leak",
        "gc-cycle",
        "Sample",
        200_000,
    ),
    "read_buffers_cut_down_and_kept": Case(
        """
import time
import leaklab
messages = []

def receive(count):
    buffers = [bytearray(65_536) for _ in range(count)]  # <-
    for buffer in buffers:
        del buffer[3200:]  # <-
    return buffers

for step in range(330):
    if step % 11 == 5:
        messages.extend(receive(76))  # <-
    time.sleep(0.004)
    leaklab.step()
""",
        "leak",
        "fragmentation",
    ),
}
