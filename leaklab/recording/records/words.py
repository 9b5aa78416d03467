"""The closed sets of words that records use.

Only a type checker sees the sets. At run time each is plain `str`, so a word from a newer writer is still read.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NewType

# Names a probe, or its groups, when nothing but that probe and its kind uses the name. It then needs no list.
OwnName = NewType("OwnName", str)

if TYPE_CHECKING:
    from typing import Literal, Union

    Mode = Literal["run", "watch", "lab", "command", "attach", "mprof"]
    Obstacle = Literal["too-old", "flags", "environment"]
    Ending = Literal["exit", "exception", "signal", "stopped", "running", "lost"]
    LimitSource = Literal["given", "machine", "cgroup", "cgroup-high", "slurm", "address-space", "unknown"]
    ClockKind = Literal[
        "marked", "keras", "request", "function", "session", "gradient", "dataset", "loop", "checkpoint"
    ]
    Phase = Literal["train", "eval", "predict", "checkpoint"]
    _SharedGroupKind = Literal[
        "functions",  # First traces.
        "traces",  # Later traces.
        "variables",
        "iterators",
        "tapes",
        "threads",
        "processes",
        "graphs",
        "ops",
        "seeds",
    ]
    GroupKind = Union[_SharedGroupKind, OwnName]
    ChangeKind = Literal["shape", "dtype", "rank", "value", "object", "structure", "type"]
    Role = Literal[
        "memo",  # A function under `lru_cache`.
        "thread",  # The locals of a group of threads.
        "library",  # A container that only a library has a name for.
        "stray",  # An object of the user's that no name leads to, or none that a census follows.
        "family",  # Many variables whose names differ only in a number, for which the path has `*`.
        "notebook",  # A cell's output, or the last error.
        "hidden",  # A local variable of a library. It is recorded only as the parent of another holder.
    ]
    BlockSort = Literal[
        "native",  # C or C++ code made it for itself.
        "tensor",
        "python",  # Python's objects, and NumPy's arrays.
        "mapped",  # It is outside malloc.
    ]
    ThreadSort = Literal[
        "step",  # The one that makes the steps.
        "python",  # Another that runs Python.
        "native",
    ]
    LeftoverKind = Literal["outputs", "traceback", "models"]
    ExperimentName = Literal["weigh", "weigh-garbage", "collect", "release", "drop-traces", "clear-kernels", "trim"]
    Wait = Literal[
        # For another thread.
        "event",
        "full-queue",
        "future",
        "gil",
        "join",
        "lock",
        "queue",
        # For TensorFlow.
        "function",
        "iterator",
        "session",
        "tf-queue",
        # For something outside the process.
        "input",
        "network",
        "person",
        "pipe",
        "process",
        "requests",
        # By the thread's own choice.
        "poll",
        "sleep",
        "spin",
    ]
else:
    Mode = str
    Obstacle = str
    Ending = str
    LimitSource = str
    ClockKind = str
    Phase = str
    GroupKind = str
    ChangeKind = str
    Role = str
    BlockSort = str
    ThreadSort = str
    LeftoverKind = str
    ExperimentName = str
    Wait = str
