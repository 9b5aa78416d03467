"""What was asked for, where and when, pieced together from the messages of one failure."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from leaklab.logs.parse.oom_messages import Grade, Shortage
from leaklab.logs.parse.patterns import tensor_bytes
from leaklab.logs.parse.progress import Progress
from leaklab.logs.parse.scan import Failure, Scan
from leaklab.logs.parse.tracebacks import Crash, Site, is_users
from leaklab.logs.read.lines import Line

# The innermost function of the stack that one of these fits names the phase.
_PHASES = {
    "initialisation": r"add_weight|load_weights|load_model|restore|_?init_from_args|add_slot",
    "checkpointing": r"save(?:_model|_weights|_checkpoint)?|_save_model",
    "evaluation": r"(?:\w+_)?(?:eval|evaluate|evaluation|val|valid|validate|validation|test)(?:_\w+)?",
    "prediction": r"(?:\w+_)?(?:predict|infer|inference)(?:_\w+)?",
    "training": r"(?:\w+_)?(?:fit|train)(?:_\w+)?",
}
_WEIGHTS = re.compile(r"RandomUniform|RandomStandardNormal|TruncatedNormal|Initializer|random_uniform|truncated_normal")


@dataclass
class Request:
    """`first` is the message that names the failure best; the other fields may come from later ones."""

    first: Shortage
    memory: str
    progress: Progress
    phase: str | None = None
    bytes: int | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    op: str | None = None
    allocator: str | None = None
    site: Site | None = None
    sized_by: Line | None = None

    @property
    def for_weights(self) -> bool:
        matrix = len(self.shape or []) == 2 and not self.progress.trained
        return self.phase == "initialisation" or (matrix and bool(_WEIGHTS.search(self.op or "")))


def request_of(failure: Failure, first: Shortage, progress: Progress, scan: Scan) -> Request:
    failed = [shortage for shortage in failure.shortages if shortage.grade is Grade.FAILURE]
    # A kill names no request, and a library's bare error code is followed or preceded by the message that does.
    sized = next((s for s in failed if s.bytes or s.shape), None) if first.grade is not Grade.KILL else None
    if sized and first.name in ("exhausted", "op", "bfc"):
        first = sized
    memory = first.memory or next((s.memory for s in failed if s.memory), None) or _likely_memory(scan)
    if first.name in ("copy", "CUDA") and failure.warning and failure.warning.name == "pinned":
        memory = "host"
    request = Request(first, memory, progress)
    if sized and sized.memory in ("", memory):
        _take_size(request, sized, failed, failure.crash)
    elif (warned := _warned_about(failure, memory, scan)) is not None:
        request.bytes, request.allocator, request.sized_by = warned.bytes, warned.allocator, warned.line
    request.op = request.op or next((s.op for s in failed if s.op), None)
    if crash := failure.crash:
        # In eager mode the dump names the op's type only, and so does the exception.
        request.op, request.site = request.op or crash.op or None, crash.site
    for buffer in failure.pool.buffers[:1]:
        if buffer.site and is_users(buffer.site[0]):
            request.site = Site(*buffer.site, buffer.line)
    request.phase = _phase(failure.crash, progress)
    # `fit` validates only after an epoch, even if it has printed nothing yet.
    if crash and request.phase == "evaluation" and "fit" in crash.functions:
        request.progress = replace(progress, trained=True)
    return request


def _take_size(request: Request, sized: Shortage, failed: list[Shortage], crash: Crash | None) -> None:
    request.bytes, request.allocator, request.op, request.sized_by = sized.bytes, sized.allocator, sized.op, sized.line
    for shortage in failed:
        if shortage.shape is None:
            continue
        dtype = shortage.dtype or (crash.op_dtype if crash else "")
        exact = shortage.bytes or tensor_bytes(shortage.shape, dtype)
        candidates = [exact] if exact else [tensor_bytes(shortage.shape, f"u{bits}") for bits in (32, 16, 64, 8)]
        if shortage is sized or any(_same_size(size, sized.bytes) for size in candidates):
            request.shape, request.dtype, request.bytes = shortage.shape, dtype or None, exact or sized.bytes
            return


def _same_size(exact: int | None, rounded: int | None) -> bool:
    return bool(exact and rounded and abs(exact - rounded) <= max(256, rounded / 100))


def _warned_about(failure: Failure, memory: str, scan: Scan) -> Shortage | None:
    """The refusal that called itself no failure just before this one, else the largest of this memory."""
    if failure.warning and failure.warning.name == "workspace" and failure.warning.memory == memory:
        return failure.warning
    sized = [w.largest for w in scan.warnings.values() if w.largest.memory == memory and w.largest.bytes]
    return max(sized, key=lambda shortage: shortage.bytes or 0, default=None)


def _likely_memory(scan: Scan) -> str:
    """Old and cut-off messages name no device. They nearly always mean the GPU, unless only the host has warned."""
    warned = {warnings.largest.memory for warnings in scan.warnings.values()}
    return "host" if warned == {"host"} and not (scan.clues.all("device") or scan.clues.all("card")) else "gpu"


def _phase(crash: Crash | None, progress: Progress) -> str | None:
    # `train_and_evaluate` and `train_test_split` say nothing.
    names = [name for name in (crash.functions if crash else []) if not re.search("train.*(?:eval|test|val)", name)]
    phases = [phase for name in names for phase, functions in _PHASES.items() if re.fullmatch(functions, name)]
    if "initialisation" in phases:
        return "initialisation"
    # A model's own `inference` or `predict` may be called by its training step.
    if any(re.search("train_(?:step|function|on_batch)", name) for name in names):
        return "training"
    if phases and not (phases[-1] == "training" and progress.evaluating):
        return phases[-1]
    return "evaluation" if progress.evaluating else "training" if progress.begun else None
