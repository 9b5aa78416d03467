"""What ended a job that memory did not."""

from __future__ import annotations

from typing import NamedTuple

from leaklab.logs.causes.host import unfilled_shuffle
from leaklab.logs.causes.wording import code, position, sentences, where
from leaklab.logs.parse.context_messages import Clue
from leaklab.logs.parse.scan import Scan
from leaklab.logs.parse.tracebacks import Crash
from leaklab.logs.read.lines import Line

# Each of these sends SIGKILL sooner or later, which then says nothing about memory.
STOPPED_FROM_OUTSIDE = {
    "time limit": "The scheduler ended the job at its time limit.",
    "preemption": "The job was preempted.",
    "node failure": "The job's node failed or was shut down.",
    "eviction": "The pod was evicted for disk space (ephemeral storage).",
    "failed probe": "Kubernetes killed the container after a failed liveness probe.",
    "cancellation": "The job was cancelled or killed from outside.",
}
DIED_WITHIN = {
    "failed check": "A failed check inside TensorFlow aborted the job.",
    "segmentation fault": "The job ended with a segmentation fault.",
    "bus error": "The job ended with a bus error, which often means a full /dev/shm.",
    "illegal instruction": "The job ended with an illegal instruction: this build needs a newer CPU.",
    "abort": "The job aborted.",
    "termination": "The job was ended by SIGTERM.",
}


class OtherEnding(NamedTuple):
    sentence: str
    lines: list[Line | None]


def last_crash(scan: Scan) -> Crash | None:
    """The earliest among the workers' exceptions that were not followed by more steps."""
    crashes = [
        (crash.line.number, crash)
        for worker in scan.workers.values()
        if (crash := worker.tracebacks.crash)
        and crash.line
        and (
            worker.progress.advances - worker.advances_at_crash < 2 or (crash.from_top and not worker.progress.finished)
        )
    ]
    return min(crashes, key=lambda pair: pair[0])[1] if crashes else None


def other_ending(scan: Scan) -> OtherEnding:
    for kind, sentence in STOPPED_FROM_OUTSIDE.items():
        if clue := scan.clues.last(kind):
            return OtherEnding(sentence, [clue.line])
    mismatch = scan.clues.last("mismatch")
    if crash := last_crash(scan):
        return _raised(crash, mismatch)
    if check := scan.clues.last("failed check"):
        return OtherEnding(f"{DIED_WITHIN['failed check'].rstrip('.')}: {code(check.line.text)}.", [check.line])
    warned = any(worker.fresh_warning for worker in scan.workers.values())
    doubt = warned and "No step lies between the last warning and that, so the two may yet be connected."
    for kind, sentence in DIED_WITHIN.items():
        if clue := scan.clues.last(kind):
            return OtherEnding(sentences(sentence, doubt), [clue.line])
    progress = scan.progress
    if progress.finished:
        return OtherEnding("The job seems to have run to its end.", [progress.line])
    if filling := unfilled_shuffle(scan.clues):
        return OtherEnding(
            f"The log stops while a shuffle buffer is filling, at {filling.said['count']} of {filling.said['of']}. If"
            " the job was killed then, that buffer is the suspect, and `dmesg -T` or the scheduler would say so.",
            [filling.line],
        )
    last = f" after {position(progress)}" if position(progress) else ""
    return OtherEnding(
        f"The log stops{last} with no error. A kill would show in `dmesg -T` or the scheduler.", [progress.line]
    )


def _raised(crash: Crash, mismatch: Clue | None) -> OtherEnding:
    site = crash.site
    op = f" in op {code(crash.op)}" if crash.op else ""
    at = f" at {where(site)}" if site else ""
    message = f": {code(crash.message.rstrip('.:'), 240)}" if crash.message else ""
    library = mismatch if any(word in crash.message.lower() for word in ("dnn", "blas", "cuda")) else None
    versions = library.said if library else {}
    sentence = sentences(
        f"The job ended with {crash.name}{op}{at}{message}.",
        library and "A CUDA library such as cuDNN is missing or of the wrong version, which explains that.",
        "loaded" in versions and f"cuDNN {versions['loaded']} was loaded, and this build needs {versions['built']}.",
    )
    return OtherEnding(sentence, [crash.line, site.line if site else None, library.line if library else None])
