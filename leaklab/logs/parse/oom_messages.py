"""The messages that tell of a shortage, in the words of TensorFlow, XLA, CUDA, numpy, Linux and the schedulers."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from typing import NamedTuple

from leaklab.logs.parse.patterns import NUMBER, SIZE, parse_bytes, parse_shape, pattern, tensor_bytes
from leaklab.logs.read.lines import Line


class Grade(enum.Enum):
    WARNING = "the caller can do without"
    FAILURE = "a request failed"
    DISGUISED = "does not name memory, which is the usual cause"
    VAGUE = "about memory only if something else says so"
    KILL = "killed, for memory"
    SIGKILL = "killed, with no reason given"
    VANISHED = "gone, which is about memory only if something else says so"


class Form(NamedTuple):
    """`word` is in every such line, in lower case, and spares most lines the pattern."""

    name: str
    grade: Grade
    memory: str
    word: str
    pattern: re.Pattern[str]


def _form(name: str, grade: Grade, memory: str, word: str, source: str) -> Form:
    return Form(name, grade, memory, word, pattern(source))


_BYTES, _SIZE = rf"(?P<bytes>{NUMBER})", rf"(?P<size>{SIZE})"
_BFC = rf"(?:Allocator \((?P<allocator>[\w-]{{1,60}})\) r|R)an out of memory trying to allocate {_SIZE}"
_WARNING, _FAILURE, _DISGUISED, _VAGUE, _KILL, _SIGKILL, _VANISHED = Grade

# The first form that fits a line is taken.
# fmt: off
FORMS = [
    _form("workspace", _WARNING, "gpu", "trying", rf"{_BFC}(?: with freed_by_count|\. The caller indicates)"),
    _form("bfc", _FAILURE, "gpu", "trying",
          rf"{_BFC}(?: \(rounded to {_BYTES}\))?(?:.{{0,40}}?requested by op\s?(?P<op>[^\s]{{1,300}})?)?"),
    _form("collection", _WARNING, "gpu", "deallocate", r"Garbage collection: deallocate free memory regions"),
    _form("tensor", _FAILURE, "", "oom",
          r"OOM when allocating (?:temporary )?tensor (?:with|of) shape \[(?P<shape>[\d,\s]{0,200})\]"
          r"(?: and type (?P<dtype>[a-z]{2,9}?\d{0,3})(?=on\s?/|\b))?"
          r"(?: on \S{0,80}?(?P<device>[A-Z]PU:\d{1,3}))?(?: by allocator (?P<allocator>\w{1,60}))?"),
    _form("async", _FAILURE, "gpu", "cumemalloc",
          rf"(?P<allocator>gpu_async_\d{{1,3}})? cuMemAlloc(?:Async)? failed to allocate {_BYTES}"),
    _form("pinned", _WARNING, "host", "pinned", rf"could not allocate pinned host (?:memory )?of size: {_BYTES}"),
    _form("pinned", _WARNING, "host", "pinned", rf"Failed to allocate {SIZE} \({_BYTES} bytes\) of (?:pinned )?host"),
    _form("pinned", _WARNING, "host", "host", rf"failed to alloc {_BYTES} bytes on host(?!: CUDA_ERROR_(?:ILL|LAUN))"),
    _form("driver", _WARNING, "gpu", "device",
          rf"[Ff]ailed to allocate {SIZE} \({_BYTES} ?(?:bytes|B)\) from device(?!: CUDA_ERROR_(?:ILL|LAUN))"),
    _form("xla", _FAILURE, "gpu", "trying", rf"Out of memory while trying to allocate {_SIZE}"),
    _form("xla", _FAILURE, "gpu", "ordinal", rf"Failed to allocate request for {SIZE} \({_BYTES}B\) on device"),
    _form("xla", _FAILURE, "host", "allocating", rf"Out of memory allocating {_BYTES} bytes"),
    _form("tpu", _FAILURE, "gpu", "hbm", rf"out of memory in memory space hbm\. Used {_SIZE} of (?P<limit>{SIZE})"),
    _form("tpu", _FAILURE, "gpu", "possible", rf"Attempting to (?:allocate|reserve) {_SIZE}.{{0,40}}That was not poss"),
    _form("rematerialization", _WARNING, "gpu", "rematerial",
          rf"Can't reduce memory use below.{{0,90}}only reduced to {_SIZE}"),
    _form("eigen", _FAILURE, "gpu", "eigenalloc",
          rf"EigenAllocator for GPU ran out of memory when allocating {_BYTES}"),
    _form("copy", _FAILURE, "host", "dst", r"GPU:\d to \S{0,60}CPU:\d.{0,99}Dst tensor is not initialized"),
    _form("copy", _FAILURE, "gpu", "dst",
          r"(?:in order to run (?P<op>\w{1,80}): )?Dst tensor is not initialized"),
    _form("copy", _FAILURE, "gpu", "sameworker", r"SameWorkerRecvDone unable to allocate output tensor"),
    _form("torch", _FAILURE, "gpu", "tried", rf"CUDA out of memory\. Tried to allocate {_SIZE}"),
    _form("context", _FAILURE, "gpu", "memory",
          r"(?:cuDevicePrimaryCtxRetain|cuCtxCreate|cuInit|implicit initialization on GPU|cudaSetDevice|cudaGetDevice)"
          r".{0,80}?(?:OUT_OF_MEMORY|out of memory)"),
    _form("cuFFT", _FAILURE, "gpu", "area", r"[Ff]ailed to allocate work area"),
    _form("cuFFT", _FAILURE, "gpu", "cufft", r"CUFFT_ALLOC_FAILED"),
    _form("cuDNN", _FAILURE, "gpu", "cudnn", r"CUDNN_STATUS_\w{0,25}ALLOC\w{0,5}_FAILED|CUDNN failed to allocate"),
    _form("cuBLAS", _FAILURE, "gpu", "cublas", r"CUBLAS_STATUS_ALLOC_FAILED"),
    _form("CUDA", _FAILURE, "gpu", "memory",
          r"CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|hipErrorOutOfMemory"
          r"|(?i:cuda)\s?\w{0,8} (?:error|failure):? (?:\d )?'?out of memory|InternalError: .{0,300}out of memory"),
    _form("cuDNN", _DISGUISED, "gpu", "cudnn", r"[Cc]ould not create cudnn handle|Failed to get convolution algorithm"),
    _form("cuBLAS", _DISGUISED, "gpu", "blas",
          r"[Ff]ailed to create cublas handle|Blas x?(?:[SDH]?GEMM|GEMV)\w{0,20} launch failed|without BLAS support"),
    _form("cuSOLVER", _DISGUISED, "gpu", "cusolver", r"Failed to create cuSolverDN instance"),
    _form("cuFFT", _VAGUE, "gpu", "cufft", r"(?i:failed to (?:initialize|make|create) (?:batched )?cufft)"),
    _form("cuDNN", _VAGUE, "gpu", "algorithm", r"No algorithm worked|Failed to determine best cudnn convolution"),
    _form("cuDNN", _VAGUE, "gpu", "nn",
          r"Failed to call (?:Then|Do)Rnn|CUDNN_STATUS_(?:EXECUTION_FAILED|INTERNAL_ERROR)|cuDNN \w{0,20} launch fail"
          r"|DNN library (?:is not found|initialization failed)|Fail to find the dnn implementation|No DNN in stream"),
    _form("CUDA", _VAGUE, "gpu", "error", r"Failed to create session|unhandled cuda error"),
    _form("numpy", _FAILURE, "host", "unable",
          rf"Unable to allocate (?:{_SIZE} for an )?array with shape \((?P<shape>[\d,\s]{{0,200}})\)"
          r"(?: and data type (?P<dtype>[\w<>|]{1,20}))?"),
    _form("tcmalloc", _FAILURE, "host", "tcmalloc", rf"large alloc {_BYTES} bytes == \(nil\)"),
    _form("tcmalloc", _WARNING, "host", "tcmalloc", rf"large alloc {_BYTES} bytes"),
    _form("large", _WARNING, "host", "exceeds", rf"Allocation of {_BYTES} exceeds \d\d?% of (?:free )?system memory"),
    _form("large", _WARNING, "host", "dense", r"to a dense Tensor with \d{1,20} elements\. This may consume a large"),
    _form("OpenCV", _FAILURE, "host", "insufficient", rf"Insufficient memory\) Failed to allocate {_BYTES} bytes"),
    _form("std::bad_alloc", _FAILURE, "host", "bad", r"std::bad_alloc|MemoryError: bad allocation"),
    _form("MemoryError", _FAILURE, "host", "memoryerror", r"(?:^ |[:\]|] |\.)(?:_Array)?MemoryError(?::|$)"),
    _form("malloc", _FAILURE, "host", "memory",
          r"(?:[Cc]annot|can't) allocate memory(?! in static TLS)|LLVM ERROR: out of memory"
          r"|Failed to allocate (?:memory for the batch|host memory)|Unable to allocate section memory"),
    _form("malloc", _FAILURE, "host", "paging", r"The paging file is too small"),
    _form("constant", _FAILURE, "host", "2gb", r"Cannot create a tensor proto whose content is larger than 2GB"),
    _form("graph", _FAILURE, "host", "2gb",
          r"GraphDef cannot be larger than 2GB|GraphDef exceed(?:s|ed) maximum protobuf size of 2GB"),
    _form("op", _FAILURE, "", "allocate",
          r"(?:(?i:resource_? exhausted)(?:Error)?:.{0,160}?|^ )failed to allocate memory(?! for)"),
    _form("the kernel", _KILL, "host", "process",
          r"(?:(?:[Oo]ut of memory[^:]{0,40}: Kill(?:ed)?)|Killed) process (?P<pid>\d{1,9}) \((?P<process>[^)]{1,40})\)"
          rf"(?:.{{0,60}}anon-rss: (?P<resident>{SIZE}))?"),
    _form("the kernel", _KILL, "host", "oom-kill",
          r"invoked oom-killer|oom-kill:constraint|Failed with result 'oom-kill'"),
    _form("the kernel", _KILL, "host", "oom",
          r"killed by the OOM killer|systemd-oomd killed|earlyoom.{0,40}sending SIG"),
    _form("Slurm", _KILL, "host", "oom", r"Detected \d{1,6} oom[-_]kill event"),
    _form("Slurm", _KILL, "host", "memory",
          rf"exceeded (?:virtual )?memory limit \((?P<resident>{NUMBER}) > (?P<limit>{NUMBER})\)"
          r"|Exceeded (?:job|step) memory limit(?! at some point)|tasks? [\d,-]{1,40}: Out Of Memory"),
    _form("Slurm", _KILL, "host", "out_of_me", r"(?<![\w])OUT_OF_ME(?:MORY\b|\+)"),
    _form("Kubernetes", _KILL, "host", "oomkilled", r"OOMKilled(?![\"']? [:=]? (?i:false))"),
    _form("Kubernetes", _KILL, "host", "resource", r"The node was low on resource: \[?memory"),
    _form("LSF", _KILL, "host", "term_memlimit", r"TERM_MEMLIMIT"),
    _form("PBS", _KILL, "host", "pbs", r"PBS: job killed: [pv]{0,2}mem"),
    _form("YARN", _KILL, "host", "limits", r"beyond (?:physical|virtual) memory limits|YARN for exceeding \w* memory"),
    _form("Ray", _KILL, "host", "node", r"killed due to (?:the node running low on memory|memory pressure)"),
    _form("the platform", _KILL, "host", "memory",
          r"replica .{1,40}ran out[-\s]of[-\s]memory|use an instance type with more memory"
          r"|tried to allocate more memory than is available|OutOfMemoryError: Container killed"),
    _form("the platform", _KILL, "host", "crashed", r"crashed after using all available RAM"),
    _form("Killed", _SIGKILL, "host", "killed",
          r"(?:^|[\]|>:)] |\d\s)Killed(?:: 9)?$|(?:^|:) (?P<pid>\d{1,9})\+?\s Killed(?:: 9)?\s (?P<process>\S{1,80})?"
          r"|^(?:\[\d{1,3}\][+-])? (?:[+-] )?(?:\d{1,9} )?[Kk]illed\s\s"
          r"|^zsh: killed|signal:? (?:9 \()?[Kk]illed|code=killed, status=9"),
    _form("SIGKILL", _SIGKILL, "host", "sigkill",
          r"(?:signal|with|by|received|codes of the workers are).{0,16}SIGKILL"),
    _form("signal 9", _SIGKILL, "host", "signal", r"(?:killed by|terminated (?:by|with)|exited on) signal:? 9\b"),
    _form("exit status 137", _SIGKILL, "host", "137", r"(?i:exit(?:ed)?(?: with)?[\s_]?(?:code|status)?\W{0,9}137\b)"),
    _form("exit status -9", _SIGKILL, "host", "-9", r"(?i:(?:exit|return) (?:code|status) [:=]? -9\b)"),
    _form("^C", _VANISHED, "host", "^c", r"\^C$"),
    _form("a dead kernel", _VANISHED, "host", "kernel",
          r"KernelRestarter: restarting kernel|[Kk]ernel (?:appears to have died|died|crashed)|DeadKernelError"),
]
# fmt: on


@dataclass
class Shortage:
    """One message about a shortage. `memory` is empty where the message does not say."""

    line: Line
    name: str
    grade: Grade
    memory: str
    bytes: int | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    op: str | None = None
    allocator: str | None = None
    device: str | None = None
    process: str | None = None
    pid: str | None = None
    resident: int | None = None
    limit: int | None = None


def recognise(line: Line, lowered: str) -> Shortage | None:
    for form in FORMS:
        if form.word in lowered and (match := form.pattern.search(line.text)):
            return _shortage(line, form, {key: value for key, value in match.groupdict().items() if value is not None})
    return None


def _shortage(line: Line, form: Form, said: dict[str, str]) -> Shortage:
    shortage = Shortage(line, form.name, form.grade, _memory(form, said, line))
    for key in ("dtype", "op", "allocator", "device", "process", "pid"):
        setattr(shortage, key, said.get(key))
    # Slurm's accounting poll counts in kilobytes up to release 17, and in bytes since.
    in_kilobytes = form.name == "Slurm" and int(said.get("limit", 0)) < 2**29
    for key in ("resident", "limit"):
        if key in said:
            setattr(shortage, key, parse_bytes(said[key]) * (1024 if in_kilobytes else 1))
    if "shape" in said:
        shortage.shape = parse_shape(said["shape"])
        shortage.bytes = tensor_bytes(shortage.shape, shortage.dtype or "")
    if shortage.bytes is None and (amount := said.get("bytes") or said.get("size")):
        shortage.bytes = parse_bytes(amount)
    return shortage


def _memory(form: Form, said: dict[str, str], line: Line) -> str:
    # `gpu_host_bfc` and `bfc_cpu_allocator_for_gpu` are host memory, whatever else they are called.
    if allocator := said.get("allocator", "").lower():
        return "host" if "cpu" in allocator or "host" in allocator else "gpu"
    if form.memory:
        return form.memory
    device = re.search(r"(?i)(?:device:|/)([CG])PU:\d", line.text)
    return "" if not device else "host" if device[1] in "Cc" else "gpu"
