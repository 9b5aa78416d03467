"""Programs with one known fault each, or none. `# <-` ends the lines that are fair to name. Model-labelled."""

from dataclasses import dataclass

NUMPY = "import time\nimport numpy as np\n"
TENSORFLOW = NUMPY + "import tensorflow as tf\n"
# A training step with no Keras in it, which would take longer to build than the test does to run.
TRAINING = (
    TENSORFLOW
    + """
weights = tf.Variable(tf.ones([16, 1]))

@tf.function
def train_step(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x[:, :16] @ weights))
    weights.assign_sub(0.01 * tape.gradient(loss, weights))
    return loss
"""
)
# With oneDNN, each new length builds about 700 KB of kernels for this.
LAYERS = (
    TENSORFLOW
    + """
first, second, bias = tf.Variable(tf.ones([256, 16])), tf.Variable(tf.ones([16, 256])), tf.Variable(tf.ones([16]))

@tf.function(input_signature=[tf.TensorSpec([None, 256])])
def predict(x):
    return tf.reduce_mean(tf.nn.relu(x @ first + bias) @ second)
"""
)


@dataclass
class Case:
    source: str
    verdict: str
    kind: str | None = None
    holder: str | None = None
    bytes_per_step: float | None = None
    env: dict | None = None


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
        "leak",
        "python-container",
        "results",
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
    "local_of_a_generator_that_tf_data_holds": Case(
        TRAINING
        + """
def examples():
    served = []
    while True:
        served.append(np.ones((64, 1000), "float32"))  # <-
        yield served[-1][:4]

signature = tf.TensorSpec([4, 1000], tf.float32)
for batch in tf.data.Dataset.from_generator(examples, output_signature=signature).take(600):
    train_step(batch)
""",
        "leak",
        "python-container",
        None,
        256_000,
    ),
    "metrics_kept_as_scalar_tensors": Case(
        TRAINING
        + """
history = []
for step in range(3000):
    loss = train_step(tf.ones([2, 16]))
    history.append({"loss": loss, "double": loss * 2, "half": loss / 2})
""",
        "steady",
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
    "tensor_slices_pin_their_source": Case(
        TRAINING
        + """
firsts = []
for step in range(300):
    batch = tf.random.uniform([400, 256])
    train_step(batch)
    firsts.append(batch[:1])  # <-
""",
        "leak",
        "python-container",
        "firsts",
        409_600,
    ),
    "retrace_inside_replicas": Case(
        TENSORFLOW
        + """
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def smooth(x):
    for _ in range(12):
        x = tf.tanh(x) + 0.5 * x
    return tf.reduce_sum(x)

@tf.function  # <-
def eval_step(batch):
    return strategy.reduce("sum", strategy.run(smooth, (batch,)), None)

for length in range(10, 60):
    eval_step(strategy.experimental_distribute_values_from_function(lambda _, n=length: tf.ones([2, n])))
""",
        "leak",
        "retrace",
        "eval_step",
    ),
    "cache_read_inside_a_function": Case(
        TENSORFLOW
        + """
plain = tf.data.Options()
plain.autotune.enabled = False
images = tf.data.Dataset.range(20_000).map(lambda i: tf.random.uniform([16_000]))
images = images.cache()  # <-
batches = iter(images.batch(4).with_options(plain))

@tf.function
def step(iterator):
    return tf.reduce_mean(next(iterator))

for _ in range(400):
    step(batches)
""",
        "bounded",
        "dataset-cache",
        None,
        256_000,
    ),
    "prefetch_that_is_not_the_last_stage": Case(
        TENSORFLOW
        + """
data = tf.data.Dataset.range(10**6).map(lambda n: tf.fill([50_000], n))
data = data.prefetch(500)  # <-
for batch in data.batch(2).take(200):
    time.sleep(0.005)
""",
        "bounded",
        "dataset-buffer",
        "prefetch()",
    ),
    "shuffle_in_one_of_the_sampled_datasets": Case(
        TENSORFLOW
        + """
data = tf.data.Dataset.range(10**5).map(lambda n: tf.fill([50_000], n))
common = data.shuffle(4)
rare = data.shuffle(600)  # <-
for batch in tf.data.Dataset.sample_from_datasets([common, rare]).batch(2).take(200):
    time.sleep(0.005)
""",
        "bounded",
        "dataset-buffer",
        "shuffle()",
    ),
    "windows_that_never_fill_while_the_loop_sleeps": Case(
        TENSORFLOW
        + """
data = tf.data.Dataset.range(10**6).map(lambda n: (n % 2 * n, tf.fill([5_000], n)))
data = data.group_by_window(lambda key, _: key, lambda _, window: window.batch(4), 4)  # <-
for batch in data.take(400):
    time.sleep(0.005)
""",
        "leak",
        "native",
    ),
    "windows_that_never_fill_while_the_loop_waits_for_them": Case(
        TENSORFLOW
        + """
data = tf.data.Dataset.range(10**6).map(lambda n: (n % 2 * n, tf.fill([5_000], n)))
data = data.group_by_window(lambda key, _: key, lambda _, window: window.batch(4), 4)  # <-
options = tf.data.Options()
options.experimental_optimization.inject_prefetch = False
for batch in data.take(400).with_options(options):
    time.sleep(0.005)
""",
        "leak",
        "native",
    ),
    "saved_models_loaded_and_kept": Case(
        TENSORFLOW
        + """
module = tf.Module()
module.weights = tf.Variable(tf.zeros([500, 500]))
module.call = tf.function(lambda x: x * module.weights, input_signature=[tf.TensorSpec([])])
tf.saved_model.save(module, "saved")
served = {}
for number in range(60):
    served[number] = tf.saved_model.load("saved")  # <-
    served[number].call(tf.ones([]))
""",
        "leak",
        "model-churn",
        "served",
    ),
    "shuffle_inside_an_interleave": Case(
        TRAINING
        + """
def read_shard(number):
    records = tf.data.Dataset.range(10_000).map(lambda i: tf.random.uniform([25_000]))
    return records.shuffle(400)  # <-

for batch in tf.data.Dataset.range(8).interleave(read_shard, cycle_length=4).batch(4).take(200):
    train_step(batch)
""",
        "bounded",
        "dataset-buffer",
    ),
    "queue_of_a_session": Case(
        TENSORFLOW
        + """
tf.compat.v1.disable_eager_execution()
v1 = tf.compat.v1
batch = v1.train.shuffle_batch([tf.random.uniform([50_000])], 2, capacity=1000, min_after_dequeue=900)  # <-
mean = tf.reduce_mean(batch)
with v1.train.MonitoredSession() as session:
    for _ in range(200):
        session.run(mean)
""",
        "bounded",
        "dataset-buffer",
    ),
    "callback_of_keras_2": Case(
        TENSORFLOW
        + """
import tf_keras

class Snapshots(tf_keras.callbacks.Callback):
    saved = []

    def on_epoch_end(self, epoch, logs=None):
        self.saved.append(self.model.get_weights())  # <-

model = tf_keras.Sequential([tf_keras.layers.Dense(2000, input_shape=(500,)), tf_keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(np.ones((80, 500)), np.ones(80), batch_size=4, epochs=12, verbose=0, callbacks=[Snapshots()])
""",
        "leak",
        "python-container",
        "Snapshots.saved",
        200_000,
    ),
    "predict_in_a_loop": Case(
        TENSORFLOW
        + """
import keras
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(4)])
for _ in range(60):
    model.predict(np.ones((2, 8)), verbose=0)
""",
        "steady",
    ),
    "tensors_hidden_in_the_pool": Case(
        TRAINING
        + """
outputs = []
for step in range(300):
    batch = tf.random.uniform([500, 256])
    train_step(batch)
    outputs.append(tf.nn.relu(batch))  # <-
""",
        "leak",
        "python-container",
        "outputs",
        512_000,
        {"TF_ENABLE_ONEDNN_OPTS": "1"},
    ),
    "large_onednn_kernels_for_each_length": Case(
        LAYERS
        + """
for length in range(1000, 1300):
    predict(tf.ones([length, 256]))  # <-
    time.sleep(0.005)
""",
        "bounded",
        "kernel-cache",
        "oneDNN's cache",
        env={"TF_ENABLE_ONEDNN_OPTS": "1"},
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
    "native_leak_beside_onednn_kernels": Case(
        LAYERS
        + """
import ctypes

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
for length in range(1000, 1300):
    predict(tf.ones([length, 256]))
    ctypes.memset(libc.malloc(1_200_000), 1, 1_200_000)  # <-
    time.sleep(0.005)
""",
        "leak",
        "native",
        bytes_per_step=1_200_000,
        env={"TF_ENABLE_ONEDNN_OPTS": "1"},
    ),
    "long_input_in_an_eager_step": Case(
        TENSORFLOW
        + """
gain = tf.Variable(1.0)

def step(audio):
    with tf.GradientTape() as tape:
        hidden = gain * audio[:, None] * tf.ones([1, 256])  # <-
        for _ in range(4):
            hidden = tf.tanh(hidden)  # <-
        loss = tf.reduce_mean(hidden)
    gain.assign_sub(0.01 * tape.gradient(loss, gain))  # <-

for number in range(120):
    step(tf.ones([90_000 if number == 70 else 300 + number]))
""",
        "spike",
        "outlier-input",
    ),
    "large_working_set_in_every_step": Case(
        TENSORFLOW
        + """
@tf.function
def step(x):
    hidden = tf.tanh(x[:, None] * tf.ones([1, 256]))
    return tf.reduce_mean(hidden * tf.math.cumsum(hidden, axis=1))

for _ in range(25):
    step(tf.ones([90_000]))
""",
        "steady",
    ),
    "a_few_steps": Case(NUMPY + "import leaklab\nfor _ in range(5):\n    leaklab.step()\n", "inconclusive"),
}
