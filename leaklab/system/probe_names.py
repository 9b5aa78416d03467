"""The names under which parts of the watcher are guarded, switched off, and named in a note.

Only a type checker sees the set, and finds a misspelt name with it. At run time each is plain `str`.
A probe whose name no other file needs has an `OwnName`, and is not listed here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Literal, Union

    from leaklab.recording.records import OwnName

    _SharedName = Literal[
        # The memory of the process.
        "process memory",
        "malloc",
        "Python heap",
        "pinned memory",
        "files in tmpfs",
        "surges",
        "working set",
        "peak contents",
        # TensorFlow's allocators, caches and devices.
        "allocator statistics",
        "CPU pool",
        "kernel cache",
        "oneDNN cache",
        "device memory",
        "NVML",
        # TensorFlow's objects.
        "traces",
        "variables",
        "variable sizes",
        "tapes",
        "seeded ops",
        "graphs and tapes",
        "graph building",
        "pipelines",
        "dataset lines",
        "stage bytes",
        "earlier iterators",
        # Running out of memory.
        "out-of-memory errors",
        "graph buffers",
        "layer buffers",
        "op lines",
        "device holders",
        "live tensors",
        # Threads and child processes.
        "threads",
        "child processes",
        "workers",  # The censuses inside child processes.
        # Steps.
        "steps",
        "tf.function steps",
        "session steps",
        "gradient steps",
        "dataset steps",
        "requests",
        "input shapes",
        "hot loops",
        "loop lengths",
        "loop tracing",
        # The heap.
        "census",
        "stepless census",
        "final census",
        "local variables",
        "object types",
        "garbage and tensors",
        "whole heap",
        "library lines",
        "capacities",
        "notebook",
        # Closer looks at growth.
        "investigation",
        "line windows",
        "tracemalloc",
        "native stacks",
        "experiments",
        # The background thread.
        "watcher",
        "heartbeat",
        "sign of life",
        "stalls",
        "thinning",
    ]
    ProbeName = Union[_SharedName, OwnName]
else:
    ProbeName = str
