"""Who is to blame when the thread that steps waits for something that does not come."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import PlainAction, at, places
from leaklab.analysis.symptoms.threads import awaited_by, site_of, state_of, who_blocks
from leaklab.model.signals import signal_name
from leaklab.model.site import Site
from leaklab.model.units import counted
from leaklab.recording import records

_KILLED = -9  # The exit code of a process that got SIGKILL.


class StallAction(PlainAction):
    CORRECT_THE_FILTER = "Correct the filter's condition."
    SHOW_THE_ERRORS = (
        "Take ignore_errors() out, or give it log_warning=True, to see the error, and mend that. "
        "Put it before repeat(), so that a dataset with no good element ends."
    )
    CHECK_THE_STAGE = "Check what this stage gets and makes, and put it before any repeat(), so that the dataset ends."
    READ_THE_FUTURE = "Mend that error, and call result() on each future, so that a task's error is raised."
    DO_NOT_FORK = (
        "Use no TensorFlow in a forked worker: use NumPy there, use threads, "
        'or start the workers with multiprocessing.get_context("spawn").'
    )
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

    def line(self) -> Site | None:
        """Return the line to open, if that is not the one that waits."""
        return None


@dataclass(frozen=True, kw_only=True)
class EmptyFilter(Culprit):
    site: Site | None
    counts: records.StarvedFilter

    def clause(self) -> str:
        return f", and the {self.counts.op}{at(self.site)} lets nothing through"

    def line(self) -> Site | None:
        return self.site

    def details(self) -> list[str]:
        sentences = [f"It has taken in {self.counts.taken:,} elements and passed {self.counts.passed:,}."]
        if self.counts.may_end:
            sentences.append("It has not been through all of its input, so an element may yet pass.")
        return sentences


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
        if self.thread.unread:
            return f", and a task of a pool died{at(self.thread.raised)}, whose error lies unread in its Future"
        return f", and the thread {self.thread.name} died{at(self.thread.raised)}"

    def line(self) -> Site | None:
        return self.thread.raised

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
class Stuck(Culprit):
    """Code that the steps wait for, and that does not get on."""

    thread: records.ThreadState

    def line(self) -> Site | None:
        return site_of(self.thread)

    def details(self) -> list[str]:
        sentences = [f"It waits for {awaited_by(self.thread)}."]
        if len(self.thread.stack) > 1:
            sentences.append(f"Its stack, innermost first: {places(self.thread.stack)}.")
        return sentences


@dataclass(frozen=True, kw_only=True)
class StuckWorker(Stuck):
    worker: records.Still
    alike: int  # The other workers that stand at the same line.

    def clause(self) -> str:
        text = f", and a worker (pid {self.worker.pid}) is stuck{at(site_of(self.thread))}"
        if self.action is StallAction.DO_NOT_FORK:
            text += f", inside TensorFlow: it was forked{at(self.worker.forked_at)} after TensorFlow had started"
        return text

    def details(self) -> list[str]:
        sentences = super().details()
        if self.action is StallAction.DO_NOT_FORK:
            sentences[0] = "A fork copies none of TensorFlow's threads, so an op that needs them never ends."
        elif self.worker.forked_late and self.thread.wait in (None, "lock"):
            sentences.append("It was forked after TensorFlow had started, and a lock that was held then stays held.")
        if self.alike:
            sentences.append(f"That line also holds up {counted(self.alike, 'other worker')}.")
        return sentences


@dataclass(frozen=True, kw_only=True)
class StuckGenerator(Stuck):
    def clause(self) -> str:
        return f", whose generator is stuck{at(site_of(self.thread))}"


@dataclass(frozen=True, kw_only=True)
class StuckFeeder(Stuck):
    def clause(self) -> str:
        return f", and {self.thread.name} is stuck{at(site_of(self.thread))}"


@dataclass(frozen=True, kw_only=True)
class ReturnedFeeder(Culprit):
    thread: records.EndedThread

    def clause(self) -> str:
        return f", and the thread {self.thread.name}{at(self.thread.runs)} has returned"
