"""The records of a recording, as the watcher builds them and as the analysis reads them.

A field has the same name here and in the file, and is written in the order of its declaration. A field without a
default must be in the file. One that is declared `optional` is left out of the file while it has its default.

This package runs inside the watched job, so it needs only the standard library of Python 3.7. The exception is
`reading`, which has `from_json` and is not imported here.
"""

from leaklab.recording.records.base import Json, Record, Shapes
from leaklab.recording.records.devices import (
    Buffer,
    Card,
    Device,
    DeviceHolder,
    Exhaustion,
    LiveTensor,
    Neighbour,
    Usage,
)
from leaklab.recording.records.heap import (
    BackReference,
    Census,
    Garbage,
    Holder,
    LargestOutput,
    Leftover,
    Leftovers,
    Parts,
    TensorCounts,
)
from leaklab.recording.records.memory import (
    Allocation,
    Collection,
    DeviceMemory,
    Experiment,
    GroupCounts,
    Importing,
    Sample,
    StageContents,
    Surge,
    Window,
    WindowLine,
)
from leaklab.recording.records.outlook import Limit, Limits, Loop, Progress
from leaklab.recording.records.pipelines import InnerBuffer, Pipeline, Stage
from leaklab.recording.records.run import FORMAT, VERSION, End, Environment, Header, Note, Source, Thinned, Worker
from leaklab.recording.records.stalls import EndedThread, FailedChild, Resumed, Stall, StarvedFilter, ThreadState
from leaklab.recording.records.steps import Change, Clock, Group, Trace
from leaklab.recording.records.words import (
    ChangeKind,
    ClockKind,
    Ending,
    ExperimentName,
    GroupKind,
    LeftoverKind,
    LimitSource,
    Mode,
    OwnName,
    Phase,
    Role,
    Wait,
)
from leaklab.recording.records.writing import to_json

__all__ = [
    "FORMAT",
    "VERSION",
    "Allocation",
    "BackReference",
    "Buffer",
    "Card",
    "Census",
    "Change",
    "ChangeKind",
    "Clock",
    "ClockKind",
    "Collection",
    "Device",
    "DeviceHolder",
    "DeviceMemory",
    "End",
    "EndedThread",
    "Ending",
    "Environment",
    "Exhaustion",
    "Experiment",
    "ExperimentName",
    "FailedChild",
    "Garbage",
    "Group",
    "GroupCounts",
    "GroupKind",
    "Header",
    "Holder",
    "Importing",
    "InnerBuffer",
    "Json",
    "LargestOutput",
    "Leftover",
    "LeftoverKind",
    "Leftovers",
    "Limit",
    "LimitSource",
    "Limits",
    "LiveTensor",
    "Loop",
    "Mode",
    "Neighbour",
    "Note",
    "OwnName",
    "Parts",
    "Phase",
    "Pipeline",
    "Progress",
    "Record",
    "Resumed",
    "Role",
    "Sample",
    "Shapes",
    "Source",
    "Stage",
    "StageContents",
    "Stall",
    "StarvedFilter",
    "Surge",
    "TensorCounts",
    "Thinned",
    "ThreadState",
    "Trace",
    "Usage",
    "Wait",
    "Window",
    "WindowLine",
    "Worker",
    "to_json",
]
