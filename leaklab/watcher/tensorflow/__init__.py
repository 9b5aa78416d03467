"""Every use of something private in TensorFlow or Keras. Nothing here imports either: it looks in `sys.modules`.

Callers go through `Recorder.guard`, so that a version which differs switches one probe off.
"""


class Unsupported(Exception):
    """This system or this TensorFlow lacks what a probe needs. The message is for the user."""
