"""From the thousands of stacks whose blocks stayed to a few owners: a line, and the calls that they came through."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.records import NativeFrame

_MOST_OWNERS = 24
_LEAST_SHARE = 0.01  # Of all that stayed. A smaller owner is not listed.
_LEAST_PATH_SHARE = 0.25  # Of a line's bytes. Where the calls branch into less, the caller stands for them all.
_MOST_FRAMES = 40

_INTERPRETER = re.compile(r"(?:lib)?python[\d.]*")
_ARRAYS = re.compile(r"_multiarray_umath|libnumpy")
_LINKED_INTO_PYTHON = re.compile(r"sqlite3|CRYPTO_|XML_")  # Some builds have these libraries inside the interpreter.
_SYSTEM = re.compile(r"lib(?:c|stdc\+\+|c\+\+|gcc_s|pthread)[.-]|ld-linux|_memray\.")
_MAKES_TENSORS = re.compile(
    r"tensorflow::(?:Tensor::Tensor|TypedAllocator|Buffer::)|.*Allocator::AllocateRaw|TF_AllocateTensor"
    r"|EagerTensor_init|tensorflow::TensorHandle::Create|c10::alloc_cpu|xla::.*(?:CpuMemory|CpuDeviceMemory)"
)
# These allocate for whoever calls them, and so say nothing.
_PLUMBING = re.compile(
    r"(?:std|__gnu_cxx|absl|Eigen|pybind11|nanobind|google::protobuf|(?:tsl|tensorflow)::(?:port|gtl|thread|core))::"
    r"|operator|llvm::(?:allocate_buffer|SmallVector|BumpPtr|DenseMap)|tsl::PThread|tcache_|\w*_?[mc]alloc$"
)


class Stack(NamedTuple):
    """The blocks that stayed of one stack."""

    bytes: int
    blocks: int
    thread: records.ThreadSort
    site: Site | None
    frames: list[NativeFrame]  # Innermost first.
    is_mapped: bool = False


def sort_of(stack: Stack) -> records.BlockSort:
    """Tell what the blocks are. Of Python's objects and of tensors, a stack tells the maker and not the holder."""
    innermost = next((frame for frame in stack.frames if not _SYSTEM.match(frame.library)), NativeFrame("", ""))
    if _is_the_interpreters(innermost) and not stack.is_mapped:
        return "python"
    if _ARRAYS.match(innermost.library) or innermost.function.startswith(("_PyObject_Arena", "_PyMem_Arena")):
        return "python"
    if stack.is_mapped:
        return "mapped"
    if any(_MAKES_TENSORS.match(frame.function) for frame in _of_the_last_call(stack)):
        return "tensor"
    return "native"


def of(stacks: list[Stack]) -> list[records.NativeOwner]:
    """Return the largest owners, the largest first."""
    least = _LEAST_SHARE * _bytes_of(stacks)
    groups: defaultdict[tuple[records.BlockSort, Site | None], list[Stack]] = defaultdict(list)
    for stack in stacks:
        groups[sort_of(stack), stack.site].append(stack._replace(frames=_telling_frames(stack)))
    found = []
    for (sort, site), rest in groups.items():
        while rest and _bytes_of(rest) >= least:
            path, taken = _heaviest_path(rest)
            gone = set(map(id, taken))
            rest = [stack for stack in rest if id(stack) not in gone]
            threads: Counter[records.ThreadSort] = Counter()
            for stack in taken:
                threads[stack.thread] += stack.bytes
            blocks = sum(stack.blocks for stack in taken)
            frames = path[:_MOST_FRAMES]
            found.append(records.NativeOwner(_bytes_of(taken), blocks, sort, threads.most_common()[0][0], site, frames))
    return sorted(found, key=lambda owner: -owner.bytes)[:_MOST_OWNERS]


def _bytes_of(stacks: list[Stack]) -> int:
    return sum(stack.bytes for stack in stacks)


def _is_the_interpreters(frame: NativeFrame) -> bool:
    return bool(_INTERPRETER.match(frame.library)) and not _LINKED_INTO_PYTHON.match(frame.function)


def _of_the_last_call(stack: Stack) -> list[NativeFrame]:
    """Return the frames inside the last call that Python made."""
    return list(itertools.takewhile(lambda frame: not _is_the_interpreters(frame), stack.frames))


def _telling_frames(stack: Stack) -> list[NativeFrame]:
    frames = [frame for frame in _of_the_last_call(stack) if frame.library and not _SYSTEM.match(frame.library)]
    return list(dict.fromkeys(frame for frame in frames if not _PLUMBING.match(frame.function)))


def _heaviest_path(stacks: list[Stack]) -> tuple[list[NativeFrame], list[Stack]]:
    """Go inward along the calls that have most bytes, while those are a good part of all. Return the path's stacks."""
    least = _LEAST_PATH_SHARE * _bytes_of(stacks)
    path: list[NativeFrame] = []
    while True:
        by_call: defaultdict[NativeFrame, list[Stack]] = defaultdict(list)
        for stack in stacks:
            if len(stack.frames) > len(path):
                by_call[stack.frames[-1 - len(path)]].append(stack)
        if not by_call:
            return path, stacks
        call, heaviest = max(by_call.items(), key=lambda item: _bytes_of(item[1]))
        if path and _bytes_of(heaviest) < least:
            return path, stacks
        path.insert(0, call)
        stacks = heaviest
