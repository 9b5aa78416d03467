"""One file for each kind of finding, and the list of them."""

from leaklab.analysis.kind import Kind
from leaklab.analysis.kinds.child_process import ChildProcess
from leaklab.analysis.kinds.dataset_buffer import DatasetBuffer
from leaklab.analysis.kinds.dataset_cache import DatasetCache
from leaklab.analysis.kinds.deadlock import Deadlock
from leaklab.analysis.kinds.device_full import DeviceFull
from leaklab.analysis.kinds.device_shared import DeviceShared
from leaklab.analysis.kinds.fragmentation import Fragmentation
from leaklab.analysis.kinds.function_churn import FunctionChurn
from leaklab.analysis.kinds.gc_cycle import GcCycle
from leaklab.analysis.kinds.graph_growth import GraphGrowth
from leaklab.analysis.kinds.iterator import Iterator
from leaklab.analysis.kinds.kernel_cache import KernelCache
from leaklab.analysis.kinds.model_churn import ModelChurn
from leaklab.analysis.kinds.native import Native
from leaklab.analysis.kinds.outlier_input import OutlierInput
from leaklab.analysis.kinds.oversized_request import OversizedRequest
from leaklab.analysis.kinds.phase_spike import PhaseSpike
from leaklab.analysis.kinds.python_cache import PythonCache
from leaklab.analysis.kinds.python_container import PythonContainer
from leaklab.analysis.kinds.retrace import Retrace
from leaklab.analysis.kinds.starved_input import StarvedInput
from leaklab.analysis.kinds.tape import Tape
from leaklab.analysis.kinds.thread import Thread
from leaklab.analysis.kinds.tmpfs_files import TmpfsFiles

# A symptom goes to the first kind that explains it, so a narrow kind stands before a broad one.
KINDS: list[type[Kind]] = [
    DatasetCache,
    DatasetBuffer,
    Iterator,
    GcCycle,
    ModelChurn,
    Retrace,
    FunctionChurn,
    Tape,
    GraphGrowth,
    KernelCache,
    Thread,
    ChildProcess,
    TmpfsFiles,
    PythonCache,
    PythonContainer,
    Native,
    Fragmentation,
    OutlierInput,
    PhaseSpike,
    Deadlock,
    StarvedInput,
    DeviceShared,
    OversizedRequest,
    DeviceFull,
]
