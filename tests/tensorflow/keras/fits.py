"""Fits with `leaklab.keras_callback()` on the Keras named in the argument, and prints what was seen as JSON."""

import contextlib
import copy
import gc
import importlib
import io
import json
import sys
import time
import warnings
import weakref

import numpy as np

import leaklab

keras = importlib.import_module(sys.argv[1])
X = np.random.default_rng(0).random((800, 8), dtype="float32")


class Hoard(keras.callbacks.Callback):
    kept = ()

    def on_train_batch_end(self, batch, logs=None):
        self.kept = self.kept or []
        self.kept.append(np.ones(50_000))  # <-


class Fail(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        if batch == 20:
            raise KeyError("on purpose")


def new_model():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([8]), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def fit(model, *callbacks):
    with contextlib.redirect_stderr(io.StringIO()) as printed:
        model.fit(X, X[:, :1], batch_size=8, shuffle=False, verbose=0, callbacks=list(callbacks))
    return printed.getvalue()


def failing_fit(model, callback):
    with contextlib.suppress(KeyError):
        fit(model, callback, Fail())


def healthy():
    plain, watched, callback = new_model(), new_model(), leaklab.keras_callback("fit.leaklab", limit="9GB")
    fit(plain)
    printed = fit(watched, callback)
    same = all(map(np.array_equal, plain.get_weights(), watched.get_weights()))
    saved = leaklab.load("fit.leaklab").result.to_dict()
    return {"result": callback.run.result.to_dict(), "saved": saved, "printed": printed, "same_weights": same}


def leaking():
    callback, hoard = leaklab.keras_callback("leaking.leaklab", quiet=True), Hoard()
    printed = fit(MODEL, hoard, callback)
    return {"result": callback.run.result.to_dict(), "printed": printed}


def left_alone_after_raising():
    callback, fail = leaklab.keras_callback(quiet=True), Fail()
    with contextlib.suppress(KeyError):
        fit(MODEL, callback, fail)
    fail = weakref.ref(fail)
    # Keras tells a callback nothing of an error, so the watcher's thread has to notice it.
    deadline = time.monotonic() + 120
    while (callback.run.result.ending.how == "running" or fail()) and time.monotonic() < deadline:
        time.sleep(0.05)
        gc.collect()
    recorded = callback.run.path.read_bytes()
    fit(MODEL)
    is_watching = callback.run.path.read_bytes() != recorded
    return {"result": callback.run.result.to_dict(), "watching": is_watching, "kept": bool(fail())}


def retried_at_once():
    callbacks = [leaklab.keras_callback(quiet=True) for _ in range(2)]
    runs = []
    for callback in (callbacks[0], callbacks[0], callbacks[1]):
        failing_fit(MODEL, callback)
        runs.append(callback.run)
    with leaklab.watch():
        pass
    return [[run.result.ending.how, run.result.steps] for run in runs]


def inside_a_watch():
    callback = leaklab.keras_callback()
    with warnings.catch_warnings(record=True) as warned, leaklab.watch() as run:
        fit(MODEL, callback)
    return {"warnings": [str(w.message) for w in warned], "steps": run.result.steps, "has_run": bool(callback.run)}


def copied():
    callback = copy.deepcopy(leaklab.keras_callback(limit="9GB", quiet=True))
    fit(MODEL, callback)
    return callback.run.result.to_dict()


MODEL = new_model()
scenes = (healthy, leaking, left_alone_after_raising, retried_at_once, inside_a_watch, copied)
print(json.dumps({scene.__name__: scene() for scene in scenes}))
fit(MODEL, leaklab.keras_callback("uncaught.leaklab"), Fail())
