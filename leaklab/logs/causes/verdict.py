"""Decides which of a log's shortages, if any, ended the job."""

from __future__ import annotations

import re
from dataclasses import replace

from leaklab.api.explanation import Explanation
from leaklab.logs.causes import device, endings, host, outlived_warnings, shared_gpu, wording
from leaklab.logs.causes.wording import sentences
from leaklab.logs.parse.oom_messages import Grade, Shortage
from leaklab.logs.parse.progress import Progress
from leaklab.logs.parse.request import Request, request_of
from leaklab.logs.parse.scan import Failure, Scan, Worker
from leaklab.model.result import Finding
from leaklab.model.units import counted

_MEMORY = {"gpu": "GPU memory", "host": "host RAM"}
_OTHER_RESOURCES = re.compile(r"(?i)open files|no space left|quota|larger than max|\b429\b|rate limit|\bdisk\b")
_JOB_PROCESS = re.compile(r"(?i)python|\.py|jupyter|kernel|train|worker|ray|tf_")
_ANSWERS_OF_AN_OP = ("tensor", "op", "copy", "numpy", "MemoryError", "torch")


def judge(scan: Scan) -> Explanation:
    fatal, outlived = [], list(scan.outlived)
    for worker in scan.workers.values():
        if worker.failure and _went_on(worker.failure, worker, scan):
            outlived.append(worker.failure)
        elif worker.failure and (first := _telling(worker.failure, scan)):
            fatal.append((first, worker.failure, worker))
        elif failure := _died_of_warning(worker, scan):
            fatal.append((failure.shortages[0], failure, worker))
    if fatal:
        first, failure, worker = min(fatal, key=lambda each: _precedence(*each[:2]))
        return _fatal(request_of(failure, first, _progress(worker.progress, scan), scan), failure, scan)
    return _not_fatal([failure for failure in outlived if any(map(_failed, failure.shortages))], scan)


def _failed(shortage: Shortage) -> bool:
    return shortage.grade is Grade.FAILURE and shortage.name != "exhausted"


def _went_on(failure: Failure, worker: Worker, scan: Scan) -> bool:
    advances = worker.progress.advances - failure.advances
    if failure.crash is None:
        killed = any(shortage.grade in (Grade.KILL, Grade.SIGKILL) for shortage in failure.shortages)
        died = killed or any(scan.clues.all(kind) for kind in endings.DIED_WITHIN)
        return advances >= 2 or bool(advances and worker.progress.finished) or (failure.recovered and not died)
    if advances and (failure.recovered or worker.progress.finished):
        return True
    # Where all steps come after a traceback from the top, standard output was pasted below standard error.
    return advances >= 3 and (failure.advances > 0 or not failure.crash.from_top)


def _telling(failure: Failure, scan: Scan) -> Shortage | None:
    """The message that makes a failure one of memory."""
    by_grade: dict[Grade, Shortage] = {}
    for shortage in failure.shortages:
        if shortage.name != "exhausted":
            by_grade.setdefault(shortage.grade, shortage)
    failed, kill = by_grade.get(Grade.FAILURE), by_grade.get(Grade.KILL)
    # An op that failed quietly did not end a job that was later killed for memory.
    if failed and not (kill and failure.crash is None and failed.memory != "host"):
        return failed
    if kill and not _killed_a_bystander(failure, scan):
        return kill
    unworded = next((shortage for shortage in failure.shortages if shortage.name == "exhausted"), None)
    if unworded and not (failure.crash and _OTHER_RESOURCES.search(failure.crash.message)):
        return unworded
    for grade, believed in (
        (Grade.DISGUISED, _library_lacked_memory),
        (Grade.VAGUE, _library_lacked_memory),
        (Grade.SIGKILL, _killed_for_memory),
        (Grade.VANISHED, _vanished_for_memory),
    ):
        if grade in by_grade and believed(by_grade[grade], failure, scan):
            return by_grade[grade]
    return None


def _killed_a_bystander(failure: Failure, scan: Scan) -> bool:
    """A pasted `dmesg` also lists kills that have nothing to do with a job that ended in its own way."""
    victims = [shortage.process for shortage in failure.shortages if shortage.process]
    other_end = endings.last_crash(scan) or scan.progress.finished
    return bool(victims and other_end) and not any(_JOB_PROCESS.search(name) for name in victims)


def _library_lacked_memory(shortage: Shortage, failure: Failure, scan: Scan) -> bool:
    mismatch = scan.clues.last("mismatch")
    if mismatch and ("cudnn" not in mismatch.line.text.lower() or shortage.name == "cuDNN"):
        return False
    request = request_of(failure, shortage, failure.progress, scan)
    nearly_none_free = any(clue.bytes("free") < 200 * shared_gpu.MIB for clue in scan.clues.all("card free"))
    refused = failure.warning is not None and failure.warning.memory == "gpu"
    if refused or nearly_none_free or shared_gpu.neighbour(request, failure, scan):
        return True
    return shortage.grade is Grade.DISGUISED and not scan.clues.all("other fault")


def _killed_for_memory(shortage: Shortage, failure: Failure, scan: Scan) -> bool:
    if any(scan.clues.all(kind) for kind in endings.STOPPED_FROM_OUTSIDE):
        return False
    # A launcher kills the other workers once one has failed.
    crash = endings.last_crash(scan)
    died_before = crash and crash.line and crash.from_top and crash.line.number <= shortage.line.number
    return not died_before and not scan.clues.all("failed check")


def _vanished_for_memory(shortage: Shortage, failure: Failure, scan: Scan) -> bool:
    """Colab shows its kill as ^C, with no KeyboardInterrupt."""
    warned = (failure.warning and failure.warning.memory == "host") or host.unfilled_shuffle(scan.clues)
    return bool(warned) and endings.last_crash(scan) is None and _killed_for_memory(shortage, failure, scan)


def _died_of_warning(worker: Worker, scan: Scan) -> Failure | None:
    """Code that does not check for a refusal crashes right after it, with no step in between."""
    warning, crash = worker.fresh_warning, worker.tracebacks.crash
    if not warning or warning.name not in ("pinned", "driver") or scan.clues.all("mismatch"):
        return None
    crash = crash if crash and crash.name in ("InternalError", "UnknownError") else None
    deaths = [scan.clues.last(kind) for kind in ("failed check", "segmentation fault", "abort")]
    lines = [crash.line if crash else None, *(clue.line for clue in deaths if clue)]
    if not any(line and line.number >= warning.line.number for line in lines):
        return None
    first = replace(scan.warnings[warning.name].largest, grade=Grade.FAILURE)
    return Failure(worker.progress, [first], crash=crash, warning=warning)


def _precedence(first: Shortage, failure: Failure) -> tuple[int, int]:
    """Among workers, a stated cause comes before a guessed one, and then the earlier before the later."""
    stated = first.grade is Grade.KILL or (first.grade is Grade.FAILURE and failure.crash is not None)
    guessed = first.grade in (Grade.SIGKILL, Grade.VANISHED)
    return (0 if stated else 2 if guessed else 1), first.line.number


def _progress(own: Progress, scan: Scan) -> Progress:
    """Often only the chief prints its steps, and a kill is reported by someone else."""
    return own if own.begun or own.evaluating else scan.progress


def _causes(request: Request, failure: Failure, scan: Scan) -> list[Finding]:
    pooled = request.memory == "gpu" or "cpu_allocator_for" in (request.allocator or "")
    return (device if pooled else host).causes(request, failure, scan)


def _fatal(request: Request, failure: Failure, scan: Scan) -> Explanation:
    findings = _causes(request, failure, scan)
    grade, crash = request.first.grade, failure.crash
    stated = grade in (Grade.FAILURE, Grade.KILL) and request.first.name not in ("exhausted", "pinned", "driver")
    memory = "TPU memory" if request.first.name == "tpu" else _MEMORY[request.memory]
    summary = sentences(
        f"Out of memory: {'' if stated else 'most likely '}{memory} ran short{wording.when(request)}, and the job ended"
        + (f" with {crash.name}." if crash else "."),
        stated and request.memory == "gpu" and "More host RAM will not help.",
        stated and request.memory == "host" and bool(scan.clues.all("device")) and "A larger GPU will not help.",
    )
    notes = []
    if scan.outlived_count:
        notes.append(f"The job outlived {counted(scan.outlived_count, 'earlier failure')}.")
    if grade is Grade.FAILURE and not crash and not any(scan.clues.all(kind) for kind in endings.DIED_WITHIN):
        notes.append("No exception follows the failure. It counts as fatal because no further step does either.")
    return _explanation(request, failure, True, summary, findings, notes, scan)


def _not_fatal(outlived: list[Failure], scan: Scan) -> Explanation:
    ending = endings.other_ending(scan)
    warnings = sorted(scan.warnings.values(), key=lambda each: -(each.largest.bytes or 0))
    findings = [outlived_warnings.finding(each) for each in warnings]
    if retraced := host.retracing(scan.clues):
        retraced.summary += " That costs time and host RAM, though the log shows no shortage from it."
        findings.append(retraced)
    if outlived:
        explanation = _outlived(outlived, findings, scan)
    elif warnings:
        largest = warnings[0].largest
        summary = f"Warnings only: nothing failed for lack of {_MEMORY[largest.memory]}."
        explanation = Explanation(largest.memory, False, summary, findings, largest.bytes)
    else:
        explanation = Explanation("none", False, "No shortage: the log shows no memory trouble.", findings)
    explanation.summary += f" {ending.sentence}"
    explanation.evidence = wording.cite(ending.lines)
    return explanation


def _outlived(failures: list[Failure], warned: list[Finding], scan: Scan) -> Explanation:
    requests = [
        (request_of(failure, next(filter(_failed, failure.shortages)), failure.progress, scan), failure)
        for failure in failures
    ]
    request, failure = max(requests, key=lambda pair: pair[0].bytes or 0)
    if failure.crash or any(shortage.name in _ANSWERS_OF_AN_OP for shortage in failure.shortages):
        findings = _causes(request, failure, scan)[:1]
    else:
        summary = f"{wording.asked(request)} That was refused, but no op failed: it was scratch space or a trial."
        findings = [wording.finding(request, "harmless-warning", summary, "No change is needed.")]
    summary = f"Outlived: {_MEMORY[request.memory]} ran short{wording.when(request)}, but the job went on."
    return _explanation(request, failure, False, summary, findings + warned, [], scan)


def _explanation(
    request: Request, failure: Failure, fatal: bool, summary: str, findings: list[Finding], notes: list[str], scan: Scan
) -> Explanation:
    site = request.site
    return Explanation(
        request.memory,
        fatal,
        summary,
        findings,
        requested_bytes=request.bytes,
        shape=request.shape,
        dtype=request.dtype,
        op=request.op,
        file=site.file if site else None,
        line=site.number if site else None,
        phase=request.phase,
        step=request.progress.step,
        epoch=request.progress.epoch,
        worker=request.first.line.worker or None,
        allocator=failure.pool.state(request.allocator, shared_gpu.limit_of(request, failure, scan)),
        notes=notes,
    )
