"""One pass over a log's lines, which sorts them by worker and groups the messages of one failure."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass, field

from leaklab.logs.parse.context_messages import Clue, Clues
from leaklab.logs.parse.oom_messages import Grade, Shortage, recognise
from leaklab.logs.parse.pool import Pool
from leaklab.logs.parse.progress import Progress
from leaklab.logs.parse.tracebacks import Crash, Tracebacks
from leaklab.logs.read.lines import Line

_MOST_WORKERS, _MOST_POOLS, _MOST_SHORTAGES = 1024, 4, 100

_IN_A_DUMP = ("client-requested", "in-use chunks", "chunks of size", "maxinuse:")
_RECOVERY = re.compile(
    r"retry|trying again|skipp(?:ing|ed) (?:\w+ )?(?:batch|sample|step|trial|example|file)|halving|falling back"
    r"|(?:reduc|lower|decreas)(?:ing|ed) (?:the )?batch|trying (?:with )?(?:a )?(?:smaller )?batch|may be suboptimal"
    r"|does not fit|too (?:large|big), |\bcaught (?!signal)"
)


@dataclass
class Failure:
    """The messages of one failure in one worker, and what the worker did afterwards."""

    progress: Progress
    shortages: list[Shortage] = field(default_factory=list)
    pool: Pool = field(default_factory=Pool)
    crash: Crash | None = None
    warning: Shortage | None = None
    recovered: bool = False
    # The worker's count of advances at the failure's latest message.
    advances: int = 0


@dataclass
class Warnings:
    """All warnings of one form."""

    largest: Shortage
    latest: Shortage
    progress: Progress
    count: int = 1


@dataclass
class Worker:
    progress: Progress = field(default_factory=Progress)
    tracebacks: Tracebacks = field(default_factory=Tracebacks)
    failure: Failure | None = None
    fresh_warning: Shortage | None = None
    advances_at_crash: int = 0


class Scan:
    def __init__(self) -> None:
        self.lines_read = 0
        self.workers: dict[str, Worker] = {}
        self.clues = Clues()
        self.warnings: dict[str, Warnings] = {}
        self.outlived: list[Failure] = []
        self.outlived_count = 0
        self.progress = Progress()

    def read(self, line: Line) -> None:
        self.lines_read += 1
        worker, lowered = self._worker(line.worker), line.text.lower()
        if worker.failure and worker.failure.pool.read(line, lowered):
            return
        if worker.tracebacks.read(line, lowered):
            return
        crash = worker.tracebacks.crash if worker.tracebacks.open else None
        shortage = recognise(line, lowered)
        if crash and crash.line is line:
            worker.advances_at_crash = worker.progress.advances
            shortage = shortage or self._unworded(crash, line)
            if (failure := worker.failure) and not failure.recovered and failure.advances == worker.progress.advances:
                failure.crash = failure.crash or crash
        if shortage:
            self._add(worker, shortage, None if line.level else crash)
        elif not worker.failure and any(words in lowered for words in _IN_A_DUMP):
            # Up to 1.1 the dump comes before the request, and a paste may start in its middle.
            self._add(worker, Shortage(line, "bfc", Grade.FAILURE, ""), None)
            assert worker.failure
            worker.failure.pool.read(line, lowered)
        elif not line.level and worker.progress.read(line, lowered):
            self.progress, worker.fresh_warning = worker.progress, None
            worker.tracebacks.close()
        elif worker.progress.line is line and not self.progress.advances:
            self.progress = worker.progress
        if worker.failure and _RECOVERY.search(lowered) and not (line.level and "suboptimal" not in lowered):
            worker.failure.recovered = True
        self.clues.read(line, lowered)
        if line.level == "F":
            self.clues.add("failed check", Clue(line, {}))

    def _worker(self, name: str) -> Worker:
        if name not in self.workers:
            name = name if len(self.workers) < _MOST_WORKERS else ""
            self.workers.setdefault(name, Worker())
        return self.workers[name]

    def _unworded(self, crash: Crash, line: Line) -> Shortage | None:
        """The message of a ResourceExhaustedError comes a stack later, or is cut off."""
        if crash.name == "ResourceExhaustedError":
            return Shortage(line, "exhausted", Grade.FAILURE, "")
        return None

    def _add(self, worker: Worker, shortage: Shortage, crash: Crash | None) -> None:
        if shortage.grade is Grade.WARNING:
            self._warn(worker, shortage)
            return
        failure = worker.failure
        if failure is None or self._is_over(failure, worker, shortage, crash):
            if failure:
                self._outlive(failure)
            failure = worker.failure = Failure(dataclasses.replace(worker.progress), warning=worker.fresh_warning)
            if sum(bool(other.failure) for other in self.workers.values()) > _MOST_POOLS:
                failure.pool.most_chunks = 0
        if len(failure.shortages) < _MOST_SHORTAGES or not any(s.name == shortage.name for s in failure.shortages):
            failure.shortages.append(shortage)
        failure.crash = failure.crash or (crash if crash and crash.name else None)
        failure.advances = worker.progress.advances
        failure.recovered = False

    def _is_over(self, failure: Failure, worker: Worker, shortage: Shortage, crash: Crash | None) -> bool:
        # Python flushes buffered progress lines between TensorFlow's message and the traceback of the same failure.
        if crash and (failure.crash is crash or (failure.crash is None and not failure.recovered)):
            return False
        return failure.recovered or worker.progress.advances - failure.advances >= 2

    def _outlive(self, failure: Failure) -> None:
        self.outlived_count += 1
        if len(self.outlived) < _MOST_POOLS:
            self.outlived.append(failure)

    def _warn(self, worker: Worker, shortage: Shortage) -> None:
        if shortage.name != "collection":
            worker.fresh_warning = shortage
        progress = dataclasses.replace(worker.progress)
        known = self.warnings.setdefault(shortage.name, Warnings(shortage, shortage, progress, 0))
        known.count += 1
        known.latest, known.progress = shortage, progress
        if (shortage.bytes or 0) > (known.largest.bytes or 0):
            known.largest = shortage
