"""A TensorFlow program computes the same and fails the same under `leaklab run` as under `python`."""

from tests.support.like_python import both
from tests.support.running import write_program


def test_same_weights_and_traceback_with_devices_set_up_after_the_import(tmp_path):
    source = """
        import hashlib, time
        import keras, numpy as np, tensorflow as tf

        time.sleep(0.3)  # Time for a watcher that would start the runtime too early.
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
        tf.config.threading.set_intra_op_parallelism_threads(1)
        keras.utils.set_random_seed(3)
        x = np.random.rand(256, 8).astype("float32")
        data = tf.data.Dataset.from_tensor_slices((x, x[:, :1])).shuffle(256).batch(8)
        model = keras.Sequential([keras.layers.Dense(16), keras.layers.Dropout(0.3), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        model.fit(data, epochs=2, verbose=0)
        kept = [tf.random.uniform([100_000]) for _ in data]
        print(hashlib.sha256(b"".join(np.array(w).tobytes() for w in model.get_weights() + kept)).hexdigest())
        print(len(tf.config.list_logical_devices("CPU")))
        next(iter(data.take(0)))
    """
    write_program(tmp_path, source)
    plain, watched = both(tmp_path, "train.py")
    assert watched[:2] == plain[:2]
    assert plain[0] == 1 and plain[1].endswith("\n2\n")
    assert watched[2][watched[2].index("Traceback") :] == plain[2][plain[2].index("Traceback") :]
