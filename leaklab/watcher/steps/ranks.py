"""The ranks of clocks. The higher the rank, the more surely a tick is a step."""

MARKED = 7  # `leaklab.step()`.
KERAS_TRAINING = 6
TRAINING = 5  # A call that takes gradients or updates variables.
REQUEST = 4.75  # A server's. It ranks above the predictions that it makes, on whichever thread.
KERAS = 4  # A batch of `evaluate` or `predict`.
CALL = 3  # Any other tf.function or `Session.run`.
ELEMENT = 2  # The next element of a dataset.
LOOP = 1  # A turn of a plain loop.
LIBRARY_LOOP = 0.75  # The same, in an installed package that the user's code calls.
NEVER = 0  # It is counted, and never leads.

# Taken off for a clock on another thread: a feeder's calls look much like the steps that it feeds.
OFF_THE_MAIN_THREAD = 0.5
