"""The kinds of object that a walk of the heap tells apart.

They stand here because TensorFlow's own classes are sorted into them too. A census records some of
these words.
"""

from __future__ import annotations

from typing import NewType

Kind = NewType("Kind", str)

# Python's.
ATOM = Kind("atom")  # A number, text or bytes, which refers to nothing.
CONTAINER = Kind("container")
CLOSURE = Kind("closure")  # Any function written in Python.
MEMO = Kind("memo")  # A function under `functools.lru_cache`.
GENERATOR = Kind("generator")
TRACEBACK = Kind("traceback")
FRAME = Kind("frame")
THREAD = Kind("thread")
PROCESS = Kind("process")
# A module, a class or the like, through which a walk would reach everything.
OPAQUE = Kind("opaque")
INSTANCE = Kind("instance")  # Of any other class.

# NumPy's and Matplotlib's.
ARRAY = Kind("array")
FIGURE = Kind("figure")

OTHER_TENSOR = Kind("other_tensor")  # PyTorch's or JAX's.

# TensorFlow's and Keras's.
TENSOR = Kind("tensor")  # An eager one.
VARIABLE = Kind("variable")
FUNCTION = Kind("function")  # A tf.function, or one of its traces.
DATASET = Kind("dataset")
ITERATOR = Kind("iterator")
TAPE = Kind("tape")
SESSION = Kind("session")
GRAPH = Kind("graph")
MODEL = Kind("model")

# Traits that are counted beside an object's kind.
MAY_PIN = Kind("may_pin")  # A tensor that may keep a larger buffer alive than its shape tells.
FOREIGN = Kind("foreign")  # An extension's object, which may own memory that Python does not see.
FINALISER = Kind("finaliser")  # An object with a `__del__`.
