from tests.support.running import run_program

SLOW_VALIDATION = """
    import time

    import keras
    import numpy as np

    x = np.ones([20, 1])
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    slowly = keras.callbacks.LambdaCallback(on_test_batch_end=lambda batch, logs: time.sleep(0.08))
    model.fit(x, x, batch_size=1, epochs=3, validation_data=(x, x), callbacks=[slowly], verbose=0)
"""


def test_the_steps_option_does_not_count_validation(tmp_path):
    result = run_program(tmp_path, SLOW_VALIDATION, "--steps", "30").result
    assert (result["steps"], result["ending"]["how"]) == (30, "stopped")
