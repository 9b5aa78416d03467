"""What ended a job that memory did not."""

from __future__ import annotations

from typing import NamedTuple

from leaklab.logs import thresholds
from leaklab.logs.causes.wording import code, in_op, position, where
from leaklab.logs.parse.context_messages import Clue
from leaklab.logs.parse.scan import LogScan, WorkerLog
from leaklab.logs.parse.tracebacks import Crash
from leaklab.logs.read.lines import Line

_LONGEST_MESSAGE = 240  # Characters of an exception's message in the summary.
_CUDA_WORDS = ("dnn", "blas", "cuda")

# Each of these sends SIGKILL sooner or later, which then says nothing about memory.
STOPPED_FROM_OUTSIDE = {
    "time limit": "The scheduler ended the job at its time limit.",
    "preemption": "The job was preempted.",
    "node failure": "The job's node failed or was shut down.",
    "eviction": "The pod was evicted for disk space (ephemeral storage).",
    "failed probe": "Kubernetes killed the container after a failed liveness probe.",
    "cancellation": "The job was cancelled or killed from outside.",
}
# The ways in which a process dies without an exception.
DIED_WITHIN = {
    "failed check": "A failed check inside TensorFlow aborted the job.",
    "segmentation fault": "The job ended with a segmentation fault.",
    "bus error": "The job ended with a bus error, which often means a full /dev/shm.",
    "illegal instruction": "The job ended with an illegal instruction: this build needs a newer CPU.",
    "abort": "The job aborted.",
    "termination": "The job was ended by SIGTERM.",
}


class OtherEnding(NamedTuple):
    """A sentence about how the job ended, and the lines that show it."""

    sentence: str
    lines: list[Line | None]


def other_ending(scan: LogScan) -> OtherEnding:
    """How a job ended that no shortage ended."""
    for kind, sentence in STOPPED_FROM_OUTSIDE.items():
        if clue := scan.clues.last(kind):
            return OtherEnding(sentence, [clue.line])
    if crash := final_crash(scan):
        return _raised(crash, scan.clues.last("mismatch"))
    return _died_within(scan) or _log_stops(scan)


def final_crash(scan: LogScan) -> Crash | None:
    """The earliest among the workers' exceptions that were not followed by more steps."""
    numbered = []
    for worker in scan.workers.values():
        crash = worker.tracebacks.crash
        if crash and crash.line and _ended_with(crash, worker):
            numbered.append((crash.line.number, crash))
    if not numbered:
        return None
    _, earliest = min(numbered, key=lambda pair: pair[0])
    return earliest


def _ended_with(crash: Crash, worker: WorkerLog) -> bool:
    if crash.from_top and not worker.progress.finished:
        return True
    return worker.progress.advances - worker.advances_at_crash < thresholds.ADVANCES_TO_OUTLIVE


def _raised(crash: Crash, mismatch: Clue | None) -> OtherEnding:
    said = f"The job ended with {crash.name}{in_op(crash.op)}"
    lines = [crash.line]
    if crash.frame:
        said += f" at {where(crash.frame)}"
        lines.append(crash.frame.line)
    if crash.message:
        said += f": {code(crash.message.rstrip('.:'), _LONGEST_MESSAGE)}"
    said += "."
    if mismatch and any(word in crash.message.lower() for word in _CUDA_WORDS):
        said += f" {_wrong_library(mismatch)}"
        lines.append(mismatch.line)
    return OtherEnding(said, lines)


def _wrong_library(mismatch: Clue) -> str:
    said = "A CUDA library such as cuDNN is missing or of the wrong version, which explains that."
    versions = mismatch.said
    if "loaded" in versions:
        said += f" cuDNN {versions['loaded']} was loaded, and this build needs {versions['built']}."
    return said


def _died_within(scan: LogScan) -> OtherEnding | None:
    for kind, sentence in DIED_WITHIN.items():
        clue = scan.clues.last(kind)
        if not clue:
            continue
        if kind == "failed check":
            sentence = f"{sentence.rstrip('.')}: {code(clue.line.text)}."
        elif any(worker.fresh_warning for worker in scan.workers.values()):
            sentence += " No step lies between the last warning and that, so the two may yet be connected."
        return OtherEnding(sentence, [clue.line])
    return None


def _log_stops(scan: LogScan) -> OtherEnding:
    """The ending of a log that shows no error at all."""
    progress = scan.progress
    if progress.finished:
        return OtherEnding("The job seems to have run to its end.", [progress.line])
    if filling := scan.clues.unfilled_shuffle():
        return OtherEnding(
            "The log stops while a shuffle buffer is filling,"
            f" at {filling.said['count']} of {filling.said['of']}. If the job was killed then,"
            " that buffer is the suspect, and `dmesg -T` or the scheduler would say so.",
            [filling.line],
        )
    said = "The log stops"
    if last := position(progress):
        said += f" after {last}"
    said += " with no error. A kill would show in `dmesg -T` or the scheduler."
    return OtherEnding(said, [progress.line])
