"""Goes through all that could hold up the steps, the surest first."""

from __future__ import annotations

from collections.abc import Iterator

from leaklab.analysis import thresholds
from leaklab.analysis.symptoms.culprits import (
    BlockingThread,
    Culprit,
    DeadChild,
    DeadFeeder,
    EmptyFilter,
    ReturnedFeeder,
    StallAction,
    Stuck,
    StuckFeeder,
    StuckGenerator,
    StuckWorker,
)
from leaklab.analysis.symptoms.threads import site_of
from leaklab.recording import records
from leaklab.recording.contents import Recording

_FILES_THAT_WAIT_FOR_A_PROCESS = ("connection.py", "selectors.py", "popen_")
_WAITS_FOR_WORK = ("queue", "full-queue", "event", "join", "input", "requests")  # Those of a worker that is idle.
_WAITS_IN_TENSORFLOW = ("function", "iterator", "session", "tf-queue")
_WAITS_FOR_TASKS = ("future", "process", "function", "iterator")  # Keras runs a pool behind the last two.
_FILES_OF_TENSORFLOWS_OPS = ("gen_", "execute.py", "constant_op.py")
_THREADS_OF_TENSORFLOW = ("a TensorFlow thread", "Dummy-")  # `threading` gives the second name to one that logs.
_FOR_DRY_STAGES = {"filter": StallAction.CORRECT_THE_FILTER, "ignore_errors": StallAction.SHOW_THE_ERRORS}


def surest(stall: records.Stall, last: records.ThreadState, recording: Recording) -> tuple[Culprit, bool]:
    """Return the likeliest culprit, and whether it has rivals. `last` ends the chain that the steps wait for."""
    suspects = list(_surest_first(stall, last, recording))
    if not suspects:
        return Culprit(action=StallAction.CHECK_THE_PRODUCER), False
    return suspects[0], _has_rivals(suspects, stall)


def _has_rivals(suspects: list[Culprit], stall: records.Stall) -> bool:
    """Whether the first is only a guess. No link from a feeder to the steps is seen, so it must be the only one."""
    first = suspects[0]
    if isinstance(first, EmptyFilter):
        return first.counts.may_end
    if isinstance(first, BlockingThread) or first.action is StallAction.DO_NOT_FORK:
        return False
    if isinstance(first, DeadFeeder) and not first.thread.feeds:  # Nothing shows that the task was to feed the steps.
        return True
    if stall.outside or first.action is StallAction.USE_A_WITH_BLOCK:  # An ended thread's locks are not known.
        return True
    if isinstance(first, (DeadFeeder, DeadChild)):  # One failure is enough to leave the steps short of an item.
        return any(isinstance(other, Stuck) for other in suspects)
    if isinstance(first, StuckWorker):  # The threads that pass its results on wait with it.
        return len({other.line() for other in suspects if isinstance(other, StuckWorker)}) > 1
    # Threads that run one function, or stand at one line, are one suspect.
    feeders = {site_of(thread) for thread in stall.threads[1:] if thread.feeds or thread is first.thread}
    feeders |= {other.line() for other in suspects if isinstance(other, Stuck)}
    if isinstance(first, ReturnedFeeder):
        feeders |= {thread.runs for thread in stall.ended if thread.feeds}
    return len(feeders) > 1


def _surest_first(stall: records.Stall, last: records.ThreadState, recording: Recording) -> Iterator[Culprit]:
    stepping = stall.threads[0]
    ended_feeders = [thread for thread in reversed(stall.ended) if thread.feeds]
    if stall.starved:
        site = next((stage.site for stage in recording.stages if stage.id == stall.starved.stage), None)
        action = _FOR_DRY_STAGES.get(stall.starved.op, StallAction.CHECK_THE_STAGE)
        yield EmptyFilter(action=action, site=site, counts=stall.starved)
    if last is not stepping:
        action = StallAction.STOP_THE_THREAD_FIRST
        if stepping.wait == "lock":
            action = StallAction.RELEASE_BEFORE_BLOCKING
        yield BlockingThread(action=action, thread=last, all_threads=stall.threads)
    for feeder in ended_feeders:
        if feeder.unread:
            yield DeadFeeder(action=StallAction.READ_THE_FUTURE, thread=feeder)
        elif feeder.error:
            yield DeadFeeder(action=StallAction.CATCH_ERRORS, thread=feeder)
    if stepping.inside.startswith(_FILES_THAT_WAIT_FOR_A_PROCESS) or last.wait == "process":
        yield from _dead_children(stall)
    if last.wait not in (None, "lock", "full-queue"):
        yield from _stuck_workers(recording)
        yield from _stuck_producers(stall)
    if last.wait is not None and ended_feeders:
        action = StallAction.KEEP_THE_FEEDER_GOING
        if last.wait == "lock":
            action = StallAction.USE_A_WITH_BLOCK
        yield ReturnedFeeder(action=action, thread=ended_feeders[0])
    for task in reversed(stall.ended):
        if task.unread and not task.feeds and last.wait is not None:
            yield DeadFeeder(action=StallAction.READ_THE_FUTURE, thread=task)


def _stuck_workers(recording: Recording) -> list[StuckWorker]:
    """Return the workers that stand in the user's code and do not merely wait for work, the surest first."""
    latest = {still.pid: still for still in recording.stills if still.pid is not None}
    stuck = [(worker, thread) for worker in latest.values() for thread in worker.threads if _is_stuck(thread)]
    found = []
    for worker, thread in stuck:
        action = StallAction.SKIP_THE_INPUT
        is_in_tensorflow = thread.wait in _WAITS_IN_TENSORFLOW or thread.inside.startswith(_FILES_OF_TENSORFLOWS_OPS)
        if is_in_tensorflow and worker.forked_late:
            action = StallAction.DO_NOT_FORK
        alike = {other.pid for other, its in stuck if site_of(its) == site_of(thread)} - {worker.pid}
        found.append(StuckWorker(action=action, thread=thread, worker=worker, alike=len(alike)))
    return sorted(found, key=lambda suspect: suspect.action is not StallAction.DO_NOT_FORK)


def _is_stuck(thread: records.ThreadState) -> bool:
    if not thread.stack or not (thread.main or thread.feeds or thread.task):
        return False
    return thread.task or not (thread.wait in _WAITS_FOR_WORK or thread.inside.startswith("connection.py"))


def _dead_children(stall: records.Stall) -> Iterator[Culprit]:
    since = stall.t - stall.idle - thresholds.SECONDS_A_QUEUE_LASTS
    for child in reversed(stall.children):
        if child.t > since:
            yield DeadChild(action=StallAction.CHECK_THE_CHILDREN, child=child)


def _stuck_producers(stall: records.Stall) -> Iterator[Culprit]:
    waits_for_a_task = stall.threads[0].wait in _WAITS_FOR_TASKS
    for thread in stall.threads[1:]:
        is_a_stuck_feeder = thread.feeds and thread.wait in (None, "pipe", "network", "process", "lock")
        is_a_stuck_task = waits_for_a_task and thread.task and not thread.feeds and thread.wait != "poll"
        if thread.stack and thread.name.startswith(_THREADS_OF_TENSORFLOW):
            yield StuckGenerator(action=StallAction.END_THE_GENERATOR, thread=thread)
        elif is_a_stuck_feeder or is_a_stuck_task:
            yield StuckFeeder(action=StallAction.SKIP_THE_INPUT, thread=thread)
