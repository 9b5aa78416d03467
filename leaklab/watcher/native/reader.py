"""The program that reads a capture, in a process of its own: loading TensorFlow's symbols takes some 300 MB.

Its input is the capture. Its output is a file that begins with the question, and to which it adds the answer.
"""

from __future__ import annotations

import bisect
import contextlib
import json
import math
import os
import signal
import sys
from typing import Any, Iterator

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.records import Json
from leaklab.watcher.cpython import user_code
from leaklab.watcher.native import owners
from leaklab.watcher.native.capture import LONGEST_READING_SECONDS
from leaklab.watcher.native.owners import Stack
from leaklab.watcher.native.symbols import Symbols

_CAPTURE = "/proc/self/fd/0"
_LETTERS = 1
_LONGEST_QUESTION = 16_000_000  # Bytes.
_MOST_SNAPSHOTS = 1_000_000  # With more, memray would leave some out.
_MOST_PYTHON_FRAMES = 1000  # Without a number, memray hides those that were there when tracking began.
_MOST_STACKS = 20_000  # The largest are read.

# Of glibc's malloc, in bytes.
_HEADER = 8
_ALIGNMENT = 16
_SMALLEST_CHUNK = 32


def main() -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.alarm(LONGEST_READING_SECONDS)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # The job's sockets and locks must end with the job.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If memory runs out, this process goes first.
    question = json.loads(os.pread(_LETTERS, _LONGEST_QUESTION, 0))
    try:
        _wait_for_other_readers()
        answer = read(_CAPTURE, question["made_before"], set(question["user_files"]))
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()


def _wait_for_other_readers() -> None:
    """Take a lock on memray's own file until this process ends. The workers of a job all grow at the same time."""
    import fcntl

    import memray

    with contextlib.suppress(OSError):
        fcntl.flock(os.open(memray.__file__, os.O_RDONLY), fcntl.LOCK_EX)


def read(path: str, made_before: float, user_files: set[str]) -> Json:
    """Return the owners of the blocks that were made before this time of day, and never freed."""
    import memray

    symbols = Symbols(path)
    with memray.FileReader(path, max_memory_records=_MOST_SNAPSHOTS) as capture:
        times = [snapshot.time for snapshot in capture.get_memory_snapshots()]
        last_snapshot = bisect.bisect(times, 1000 * made_before)
        survivors = sorted(_survivors(capture, last_snapshot), key=lambda survivor: -survivor[0])
        stepping_thread = capture.metadata.main_thread_id
        stacks = []
        for size, blocks, record in survivors[:_MOST_STACKS]:
            lines = [Site(file, line) for _, file, line in record.stack_trace(_MOST_PYTHON_FRAMES)]
            if lines and user_code.is_ours(lines[0].file) and lines[0].file not in user_files:
                continue
            thread: records.ThreadSort = "native"
            if record.tid == stepping_thread:
                thread = "step"
            elif lines:
                thread = "python"
            site = next((line for line in lines if line.file in user_files), None)
            is_mapped = record.allocator == memray.AllocatorType.MMAP
            stacks.append(Stack(size, blocks, thread, site, symbols.frames_of(record), is_mapped))
    found = owners.of(stacks)
    stayed = sum(stack.bytes for stack in stacks if owners.sort_of(stack) != "mapped")
    return {"stayed": stayed, "owners": [vars(owner) for owner in found]}


def _survivors(capture: Any, last_snapshot: int) -> Iterator[tuple[int, int, Any]]:
    """Yield the bytes and the blocks that stayed of each stack, with memray's record of it."""
    for record in capture.get_temporal_allocation_records(merge_threads=False):
        stayed = [
            interval
            for interval in record.intervals
            if interval.deallocated_before_snapshot is None and interval.allocated_before_snapshot <= last_snapshot
        ]
        if stayed:
            blocks = sum(one.n_allocations for one in stayed)
            yield _as_malloc_counts(sum(one.n_bytes for one in stayed), blocks), blocks, record


def _as_malloc_counts(asked: int, blocks: int) -> int:
    """Add what glibc takes for each block, which is a quarter of a hash table's small nodes."""
    each = asked // max(blocks, 1)
    chunk = max(math.ceil((each + _HEADER) / _ALIGNMENT) * _ALIGNMENT, _SMALLEST_CHUNK)
    return asked + blocks * (chunk - each)
