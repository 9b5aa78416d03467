"""Batches that Keras 2 tells through `_call_batch_hook`."""

from leaklab.watcher.steps.keras_batch_hook import counting_ends


def test_each_end_is_counted_once_and_every_call_is_passed_on():
    counted, passed_on = [], []

    def counting(phase):
        def wrap(original):
            def end(callbacks, batch, **keywords):
                counted.append((phase, batch))
                return original(callbacks, batch, **keywords)

            return end

        return wrap

    def original(_callbacks, mode, hook, batch, logs=None):
        passed_on.append((mode, hook, batch, logs))

    hook = counting_ends({phase: counting(phase) for phase in ("train", "eval", "predict")})(original)

    def on_train_batch_end():  # It has a wrapper of its own.
        hook(None, "train", "end", 2)

    hook(None, "test", "begin", 1)
    hook(None, "test", "end", 1, logs="logs")
    on_train_batch_end()

    assert counted == [("eval", 1)]
    assert passed_on == [("test", "begin", 1, None), ("test", "end", 1, "logs"), ("train", "end", 2, None)]
