"""The size of a variable that was made with an open shape, and so can be assigned ever larger values."""

from __future__ import annotations

import sys
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.tensorflow import late_forks, objects

are_asked = False  # True while a session may make calls into C++.


def bytes_beyond_its_shape(variable: Any) -> int:
    """Return the bytes of a variable whose shape does not tell them. The others are counted where they are made.

    It takes one small op, which reads no values.
    """
    ops = sys.modules.get("tensorflow.python.ops.gen_resource_variable_ops")
    attributes = object.__getattribute__(variable, "__dict__")
    handle, shape, dtype = map(attributes.get, ("_handle", "_shape", "_dtype"))
    if not are_asked or ops is None or shape is None or type(handle) is not objects.tensor_type():
        return 0
    if shape.is_fully_defined() or dtype.name in objects.UNSIZED_DTYPES or not _can_run_an_op_on(handle):
        return 0
    try:
        lengths = ops.variable_shape(handle).numpy().tolist()
    except Exception as error:  # It has no value yet, or no longer.
        interrupts.raise_if_the_programs(error)
        return 0
    size = dtype.size
    for length in lengths:
        size *= length
    return int(size)


def _can_run_an_op_on(handle: Any) -> bool:
    """Whether the op would run at once, in this process, and on memory of the host's."""
    if late_forks.of_this_process() or objects.building_graph() or objects.context().is_async():
        return False
    device = str(handle.device)
    return device.startswith("/job:localhost/") and device.endswith("CPU:0")
