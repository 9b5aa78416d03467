"""Who is to blame when the thread that steps waits for something that does not come."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import PlainAction, at
from leaklab.analysis.symptoms.threads import site_of, state_of, who_blocks
from leaklab.model.signals import signal_name
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording

_KILLED = -9  # The exit code of a process that got SIGKILL.
_FILES_THAT_WAIT_FOR_A_PROCESS = ("connection.py", "selectors.py", "popen_")


class StallAction(PlainAction):
    CORRECT_THE_FILTER = "Correct the filter's condition."
    RELEASE_BEFORE_BLOCKING = "Release the lock before anything that can block."
    STOP_THE_THREAD_FIRST = "Give that wait a timeout, or tell the thread to stop before waiting for it."
    CATCH_ERRORS = "Catch errors in the thread and skip the bad input, or pass them on; close the queue in a `finally`."
    CHECK_THE_CHILDREN = (
        "Wait with a timeout and check that the workers are alive, or use ProcessPoolExecutor, which raises."
    )
    END_THE_GENERATOR = "Give that wait a timeout, and end the generator when its source has ended."
    SKIP_THE_INPUT = "Give that call a timeout, and skip the input that it hangs on."
    USE_A_WITH_BLOCK = "Take the lock in a `with` block, which releases it."
    KEEP_THE_FEEDER_GOING = "Keep the thread going until training ends, or close the queue when it returns."
    CHECK_THE_PRODUCER = "Check that whatever this line waits for was started and is alive, and give it a timeout."


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """What is to blame. This base class stands for one that was not found."""

    action: StallAction
    thread: records.ThreadState | records.EndedThread | None = None

    def clause(self) -> str:
        """Return what to add to `This line waits for ...`."""
        return ""

    def details(self) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class EmptyFilter(Culprit):
    site: Site | None
    counts: records.StarvedFilter

    def clause(self) -> str:
        return f", and the filter{at(self.site)} lets nothing through"

    def details(self) -> list[str]:
        return [f"It has taken in {self.counts.taken:,} elements and passed {self.counts.passed:,}."]


@dataclass(frozen=True, kw_only=True)
class BlockingThread(Culprit):
    thread: records.ThreadState
    all_threads: list[records.ThreadState]

    def clause(self) -> str:
        return f", and {state_of(self.thread)}"

    def details(self) -> list[str]:
        return [who_blocks(self.all_threads[0], self.all_threads)]


@dataclass(frozen=True, kw_only=True)
class DeadFeeder(Culprit):
    thread: records.EndedThread

    def clause(self) -> str:
        return f", and the thread {self.thread.name} died{at(self.thread.raised)}"

    def details(self) -> list[str]:
        return [f"It raised {self.thread.error}"]


@dataclass(frozen=True, kw_only=True)
class DeadChild(Culprit):
    child: records.FailedChild

    def clause(self) -> str:
        which = "a process"
        if self.child.site:
            which += f" started{at(self.child.site)}"
        if self.child.code < 0:
            return f", and {which} was ended by {signal_name(-self.child.code)}"
        return f", and {which} exited with status {self.child.code}"

    def details(self) -> list[str]:
        if self.child.code == _KILLED:
            return ["That is the signal that the OOM killer sends."]
        return []


@dataclass(frozen=True, kw_only=True)
class StuckGenerator(Culprit):
    thread: records.ThreadState

    def clause(self) -> str:
        return f", whose generator is stuck{at(site_of(self.thread))}"


@dataclass(frozen=True, kw_only=True)
class StuckFeeder(Culprit):
    thread: records.ThreadState

    def clause(self) -> str:
        return f", and {self.thread.name} is stuck{at(site_of(self.thread))}"


@dataclass(frozen=True, kw_only=True)
class ReturnedFeeder(Culprit):
    thread: records.EndedThread

    def clause(self) -> str:
        return f", and the thread {self.thread.name}{at(self.thread.runs)} has returned"


def surest(stall: records.Stall, last: records.ThreadState, recording: Recording) -> tuple[Culprit, bool]:
    """Return the likeliest culprit, and whether it has rivals. `last` ends the chain that the steps wait for."""
    suspects = list(_surest_first(stall, last, recording))
    if not suspects:
        return Culprit(action=StallAction.CHECK_THE_PRODUCER), False
    return suspects[0], _has_rivals(suspects, stall)


def _has_rivals(suspects: list[Culprit], stall: records.Stall) -> bool:
    """Whether the first is only a guess. No link from a feeder to the steps is seen, so it must be the only one."""
    first = suspects[0]
    if isinstance(first, (EmptyFilter, BlockingThread)):
        return False
    if stall.outside or first.action is StallAction.USE_A_WITH_BLOCK:  # An ended thread's locks are not known.
        return True
    if isinstance(first, (DeadFeeder, DeadChild)):  # One failure is enough to leave the steps short of an item.
        return any(isinstance(other, (StuckGenerator, StuckFeeder)) for other in suspects)
    # Threads that run one function, or stand at one line, are one suspect.
    feeders = {site_of(thread) for thread in stall.threads[1:] if thread.feeds or thread is first.thread}
    if isinstance(first, ReturnedFeeder):
        feeders |= {thread.runs for thread in stall.ended if thread.feeds}
    return len(feeders) > 1


def _surest_first(stall: records.Stall, last: records.ThreadState, recording: Recording) -> Iterator[Culprit]:
    stepping = stall.threads[0]
    ended_feeders = [thread for thread in reversed(stall.ended) if thread.feeds]
    if stall.starved:
        site = next((stage.site for stage in recording.stages if stage.id == stall.starved.stage), None)
        yield EmptyFilter(action=StallAction.CORRECT_THE_FILTER, site=site, counts=stall.starved)
    if last is not stepping:
        action = StallAction.STOP_THE_THREAD_FIRST
        if stepping.wait == "lock":
            action = StallAction.RELEASE_BEFORE_BLOCKING
        yield BlockingThread(action=action, thread=last, all_threads=stall.threads)
    for feeder in ended_feeders:
        if feeder.error:
            yield DeadFeeder(action=StallAction.CATCH_ERRORS, thread=feeder)
    if stepping.inside.startswith(_FILES_THAT_WAIT_FOR_A_PROCESS) or last.wait == "process":
        yield from _dead_children(stall)
    if last.wait not in (None, "lock", "full-queue"):
        yield from _stuck_producers(stall)
    if last.wait is not None and ended_feeders:
        action = StallAction.KEEP_THE_FEEDER_GOING
        if last.wait == "lock":
            action = StallAction.USE_A_WITH_BLOCK
        yield ReturnedFeeder(action=action, thread=ended_feeders[0])


def _dead_children(stall: records.Stall) -> Iterator[Culprit]:
    since = stall.t - stall.idle - thresholds.SECONDS_A_QUEUE_LASTS
    for child in reversed(stall.children):
        if child.t > since:
            yield DeadChild(action=StallAction.CHECK_THE_CHILDREN, child=child)


def _stuck_producers(stall: records.Stall) -> Iterator[Culprit]:
    for thread in stall.threads[1:]:
        if thread.stack and thread.name == "a TensorFlow thread":
            yield StuckGenerator(action=StallAction.END_THE_GENERATOR, thread=thread)
        elif thread.feeds and thread.wait in (None, "pipe", "network", "process", "lock"):
            yield StuckFeeder(action=StallAction.SKIP_THE_INPUT, thread=thread)
