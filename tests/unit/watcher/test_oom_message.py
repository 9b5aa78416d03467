"""The job's small reader of an out-of-memory message, and that it agrees with the reader of logs."""

import pytest

import leaklab
from leaklab.model.oom_message import FailedRequest, read_oom_message
from leaklab.model.site import Site

DEVICE = "/job:localhost/replica:0/task:0/device:"
IN_A_GRAPH = f"""Graph execution error:

Detected at node model/Tanh defined at (most recent call last):
  File "/job/train.py", line 9, in <module>
    warn("MemoryError: in quoted source")
  File "/job/model.py", line 4, in call
  File "/env/site-packages/keras/layer.py", line 70, in __call__

OOM when allocating tensor with shape[4,300,256] and type float on {DEVICE}GPU:1 by allocator GPU_1_bfc
\t [[{{{{node model/Tanh}}}}]] [Op:__inference_step_12]"""
IN_A_SESSION = """2 root error(s) found.
  (0) Resource exhausted: OOM when allocating tensor with shape[8,2]
\t [[node conv (defined at /job/net.py:5) = Conv2D[T=DT_HALF]]]
  (1) Resource exhausted: OOM when allocating tensor with shape[8,2]
\t [[node pool (defined at /job/net.py:7) ]]"""
IN_XLA = """Out of memory while trying to allocate 8.00GiB.
Peak buffers:
\tBuffer 1:
\t\tSize: 8.00GiB
\t\tOperator: op_type="MatMul" op_name="dense/MatMul" source_file="/job/net.py" source_line=12
\tBuffer 2:
\t\tSize: 1.00GiB
\t\tOperator: op_name="other" source_file="/job/net.py" source_line=30"""
IN_A_GENERATOR = """MemoryError: Unable to allocate 76.3 MiB for an array with shape (1000, 10000) and data type float64
Traceback (most recent call last):
  File "/job/data.py", line 3, in rows
    yield np.ones(shape)"""

MESSAGES = {
    "graph": (
        IN_A_GRAPH,
        FailedRequest("gpu", 1_228_800, [4, 300, 256], "float", "model/Tanh", Site("/job/model.py", 4)),
    ),
    "session": (IN_A_SESSION, FailedRequest(None, 32, [8, 2], "half", "conv", Site("/job/net.py", 5))),
    "eager": (
        f"OOM when allocating tensor with shape[5] and type int64 on {DEVICE}CPU:0 by allocator mklcpu [Op:Fill]",
        FailedRequest("host", 40, [5], "int64", "Fill"),
    ),
    "no size": (
        f"{{{{function_node __wrapped__AddV2_device_{DEVICE}GPU:0}}}} failed to allocate memory [Op:AddV2]",
        FailedRequest("gpu", op="AddV2"),
    ),
    "XLA": (IN_XLA, FailedRequest("gpu", 8 * 2**30, site=Site("/job/net.py", 12))),
    "NumPy": (IN_A_GENERATOR, FailedRequest("host", 80_000_000, [1000, 10000], "float64")),
    "copy": (
        f"Failed copying input tensor from {DEVICE}CPU:0 to {DEVICE}GPU:0 in order to run _EagerConst: "
        "Dst tensor is not initialized.",
        FailedRequest("gpu", op="_EagerConst"),
    ),
    "unknown words": ("no room", FailedRequest()),
}


def read(message):
    return read_oom_message(message, lambda file: file.startswith("/job/"))


@pytest.mark.parametrize(("message", "request_"), MESSAGES.values(), ids=MESSAGES)
def test_the_request_is_read_as_the_reader_of_logs_reads_it(message, request_):
    assert read(message) == request_

    said = leaklab.explain(text=f"ResourceExhaustedError: {message}")
    assert said.memory == (request_.memory or "gpu")
    assert (said.requested_bytes, said.shape, said.dtype) == (request_.bytes, request_.shape, request_.dtype)
    assert (said.op, said.file, said.line) == (request_.op, *(request_.site or (None, None)))


@pytest.mark.parametrize(
    "message",
    [
        "/data/part-7; Too many open files",
        "Graph execution error:\n\n/ckpt/index; No space left on device\n\t [[{{node SaveV2}}]]",
    ],
)
def test_another_resource_is_not_taken_for_memory(message):
    assert read(message) is None
