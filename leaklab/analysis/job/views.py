"""Makes the recordings that are diagnosed: of one process alone, and of one with the rest of the job."""

from __future__ import annotations

import bisect
import statistics
from collections.abc import Callable, Collection
from dataclasses import replace

from leaklab.analysis import thresholds
from leaklab.analysis.job.processes import Job, JobProcess
from leaklab.analysis.series.timeline import Timeline
from leaklab.analysis.symptoms import stalls
from leaklab.model.signals import signal_name
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.recording.lines import CUT_SHORT

_NOTES_ON_THE_JOB = ("oom", "restored", "earlier recording", CUT_SHORT)
_SIGNALLED = 128  # A shell adds it to the number of the signal that ended a process.
_HIGHEST_SIGNAL = 64


def alone(job: Job, process: JobProcess) -> Recording:
    """Return what a process recorded of itself, without its children."""
    recording = _in_its_job(job, process)
    recording.samples = [replace(sample, children=0) for sample in recording.samples]
    recording.groups = [group for group in recording.groups if group.kind != "processes"]
    return recording


def with_the_rest(job: Job, process: JobProcess, followed: Collection[int] | None, last_step_at: float) -> Recording:
    """Return a process's recording, in which the rest of the job stands as its children.

    The processes that are `followed` count with their memory of each moment, and the others with their usual size:
    a neighbour's start is no growth of this one's steps. None follows all. `last_step_at` is on the process's clock.
    """
    recording = _in_its_job(job, process)
    trees = [tree for tree in job.trees if process.pid in tree.processes]
    if not trees:
        return recording
    for other in job.joined:
        if other is not process and (followed is None or other.pid in followed):
            _lend_censuses(other, recording)
    sizes = _sizes_of_the_rest(trees, process, followed)
    at = _series(trees, sizes)
    wound_up_from, held = _winding_up(trees, sizes, process.began, process.began + last_step_at)

    def rest_at(t: float) -> int:
        if wound_up_from < process.began + t and t <= last_step_at:
            return held
        return at(process.began + t)

    recording.samples = [replace(sample, children=rest_at(sample.t)) for sample in recording.samples]
    return recording


def died_without_a_word(job: Job, process: JobProcess) -> bool:
    """Whether a program that would have recorded its end is gone without that. Workers never record theirs."""
    if process.joined is None or process.serves_another or process.recording.ends:
        return False
    has_become_another = any(other.pid == process.pid and other.began > process.began for other in job.joined)
    is_gone = not job.lived_to_the_end(process) or any(end.how != "stopped" for end in job.whole.ends)
    return is_gone and not has_become_another


def _lend_censuses(other: JobProcess, recording: Recording) -> None:
    """Add another process's censuses as a child's. They name a container where a life is too short for a trend."""
    if len(other.recording.censuses) < 2:
        return
    timeline = Timeline.of(other.recording)
    for census in other.recording.censuses:
        recording.censuses.append(replace(census, pid=other.pid, anon=timeline.point_at(census.t).live))
    recording.sources = other.recording.sources + recording.sources


def _sizes_of_the_rest(trees: list[records.Tree], process: JobProcess, followed: Collection[int] | None) -> list[int]:
    whole_rest = [max(tree.total - tree.processes[process.pid].rss, 0) for tree in trees]
    if followed is None:
        return whole_rest
    moving = [
        sum(footprint.own for pid, footprint in tree.processes.items() if pid in followed and pid != process.pid)
        for tree in trees
    ]
    others = [rest - part for rest, part in zip(whole_rest, moving, strict=True)]
    usual = max(round(statistics.median(others[len(others) // 2 :])), 0)
    return [usual + part for part in moving]


def _series(trees: list[records.Tree], sizes: list[int]) -> Callable[[float], int]:
    """Return the size at any time. Nothing is recorded while the first process is all of the job."""
    times = [tree.t for tree in trees]

    def at(t: float) -> int:
        after = bisect.bisect_right(times, t)
        if not after:
            return 0
        before = after - 1
        if after == len(times) or len(trees[before].processes) == 1:
            return sizes[before]
        share = (t - times[before]) / (times[after] - times[before])
        return round(sizes[before] + share * (sizes[after] - sizes[before]))

    return at


def _winding_up(trees: list[records.Tree], sizes: list[int], began: float, last_step: float) -> tuple[float, int]:
    """Return when workers began to end for good among the last steps, and the size that the rest had until then.

    That they end a moment before the steps do is no plateau.
    """
    tail_begins = last_step - thresholds.WINDING_UP_SHARE * (last_step - began)
    beyond = bisect.bisect_right([tree.t for tree in trees], last_step)
    tail = [index for index in range(min(beyond + 1, len(trees))) if trees[index].t >= tail_begins]
    if not tail:
        return last_step, 0
    fullest = max(tail, key=lambda index: (len(trees[index].processes), index))
    if fullest == tail[-1]:
        return last_step, 0
    return trees[fullest].t, max(sizes[max(fullest - 1, 0) : fullest + 1])


def _in_its_job(job: Job, process: JobProcess) -> Recording:
    """Return a copy of a process's recording, with what only the job's records tell: its limits and its end."""
    recording = process.recording.with_records(process.recording)
    recording.trees = job.trees  # By these the rules know that the children were followed.
    if stalls.current(recording) and not _stall_is_the_jobs(job, process):
        recording.stalls = []
    if stall := stalls.current(recording):
        recording.stills = recording.stills + _stills_of_workers(job, process, process.began + stall.t)
    if process is job.first:
        return recording
    whole = job.whole
    recording.header = replace(recording.header, limit=whole.header.limit, redacted=whole.header.redacted)
    recording.notes += [note for note in whole.notes if note.id in _NOTES_ON_THE_JOB]
    recording.ends = _ends_of(job, process)
    if whole.limits:  # To a process, the others of its job look like neighbours that use up the limit.
        own = [limit for old in recording.limits[-1:] for limit in old.limits if limit.source == "address-space"]
        shared = [limit for limit in whole.limits[-1].limits if limit.source != "address-space"]
        recording.limits = [records.Limits(shared + own)]
    return recording


def _stills_of_workers(job: Job, process: JobProcess, stalled_at: float) -> list[records.Still]:
    """Return where the descendants of a stalled process last stood, if they were alive at the stall."""
    descendants = job.descendants_of(process.pid)
    alive_from = stalled_at - thresholds.SECONDS_A_WORKER_IS_SILENT
    workers = [worker for worker in job.joined if worker.pid in descendants and worker.ended >= alive_from]
    return [replace(still, pid=worker.pid) for worker in workers for still in worker.recording.stills[-1:]]


def _stall_is_the_jobs(job: Job, process: JobProcess) -> bool:
    """Any process may stand idle. Its stall counts if the supervisor vouches for it, or the first waits for it."""
    of_the_first = stalls.current(job.first.recording)
    if of_the_first is None:
        return False
    is_only_vouched_for = not (of_the_first.threads or of_the_first.idle)
    if process.joined is None:
        return process is job.first and not is_only_vouched_for
    if is_only_vouched_for:
        return process.joined.outermost
    is_awaited = any(thread.wait == "process" for thread in of_the_first.threads[:1])
    return is_awaited and bool(process.recording.clocks) and not process.serves_another


def _ends_of(job: Job, process: JobProcess) -> list[records.End]:
    of_the_job = job.whole.ends
    if process.is_first and of_the_job:
        return of_the_job
    if process.recording.ends and process.recording.ends[-1].how != "running":
        return process.recording.ends
    if not job.lived_to_the_end(process):
        return [records.End("lost")]
    if of_the_job and died_without_a_word(job, process):
        end = of_the_job[-1]
        number = (end.code or 0) - _SIGNALLED
        if end.how == "exit" and 0 < number <= _HIGHEST_SIGNAL:  # A shell has passed it on.
            return [records.End("signal", end.code, signal_name(number))]
    return of_the_job
