"""Every use of something private in TensorFlow or Keras.

Nothing here imports either: it looks in `sys.modules`.

Callers go through `Recorder.guard`, so that a version which differs switches one probe off.
"""
