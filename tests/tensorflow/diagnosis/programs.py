"""Programs with one known fault each, or none. Model-labelled."""

from tests.support.cases import Case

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


# With the public reports, these give each kind of finding one whole run under `leaklab run`.
# A program that needs the experiments at a run's end is here too.
WHOLE_RUNS = {
    "iterators_kept_by_previews": Case(
        TRAINING
        + """
plain = tf.data.Options()
plain.autotune.enabled = False
samples = tf.data.Dataset.range(999).map(lambda i: tf.fill([35_000], float(i))).shuffle(8).with_options(plain)

class Preview:
    def __init__(self):
        self.source = samples.as_numpy_iterator()  # <-
        self.brightness = next(self.source).mean()

previews = []
for step in range(150):
    train_step(tf.ones([2, 16]))
    if step % 3 == 1:
        previews.append(Preview())  # <-
""",
        "leak",
        "iterator",
        "previews",
    ),
    "tapes_kept_for_later": Case(
        TRAINING
        + """
def record_saliency():
    image = tf.fill([500, 256], 0.5)
    with tf.GradientTape() as tape:  # <-
        tape.watch(image)
        score = tf.reduce_sum(tf.sigmoid(tf.tanh(image)))
    return tape, score

jobs = []
for step in range(180):
    train_step(tf.ones([2, 16]))
    if step % 3 == 1:
        jobs.append(record_saliency())  # <-
""",
        "leak",
        "tape",
        "jobs",
    ),
    "function_compiled_in_the_loop": Case(
        TRAINING
        + """
basis = np.random.default_rng(0).random((1500, 256), "float32")

def sharpness(vector):
    @tf.function(jit_compile=True)  # <-
    def curvature(x):  # <-
        return x * basis

    return curvature(vector)

for step in range(120):
    train_step(tf.ones([2, 16]))
    if step % 6 == 3:
        sharpness(tf.ones(256))
""",
        "leak",
        "function-churn",
        "curvature",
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
}

# Other forms of the same kinds, and their healthy look-alikes.
VARIANTS = {
    "variable_that_grows": Case(
        TENSORFLOW
        + """
class Bank:
    def __init__(self):
        self.keys = tf.Variable(tf.zeros([0, 256]), shape=[None, 256])

    @tf.function
    def remember(self, keys):
        self.keys.assign(tf.concat([self.keys, keys], 0))  # <-

bank = Bank()
for step in range(80):
    bank.remember(tf.ones([200, 256]))
    time.sleep(0.01)
""",
        "leak",
        "python-container",
        "bank.keys",
        204_800,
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
    "windows_that_never_fill": Case(
        TENSORFLOW
        + """
data = tf.data.Dataset.counter().map(lambda n: (n % 2 * n, tf.fill([5_000], n)))
data = data.group_by_window(lambda key, _: key, lambda _, window: window.batch(4), 4)  # <-
for batch in data.take(400):
    time.sleep(0.005)
""",
        "leak",
        "dataset-buffer",
        "group_by_window()",
        4 * 40_000,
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
}

WITH_ONEDNN = {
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
    ),
}
