"""Steps that have stopped: who waits, and for what."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Action, Cause, Facts, at, places
from leaklab.analysis.symptoms import stall_suspects
from leaklab.analysis.symptoms.culprits import Culprit
from leaklab.analysis.symptoms.threads import MOST_THREADS, awaited_by, site_of, state_of
from leaklab.model.result import Json
from leaklab.model.units import duration
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.recording.wait_graph import deadlocked, follow_waits

_MOST_ENDED_THREADS = 2
_MOST_FILES = 3


@dataclass(frozen=True)
class SeeWhetherItGoesOn:
    """The change that would cure a suspect, as the way to tell whether it is the culprit."""

    cure: Action

    def advice(self) -> str:
        return f"{self.cure.advice()} If the steps then go on, this was the cause."


@dataclass(frozen=True)
class Waiting(Facts):
    """The thread that steps waits for something that does not come."""

    stall: records.Stall
    culprit: Culprit
    is_one_of_several_workers: bool
    has_rivals: bool  # Something else could as well be what the steps wait for.
    is_from_outside: bool = False

    def summary(self) -> str:
        stepping = self.stall.threads[0]
        subject = "The program has ended, and Python waits"
        if stepping.stack:
            subject = "This line waits"
        if stepping.stack and self.culprit.line():
            subject = f"The program waits{at(site_of(stepping))}"
        awaited = awaited_by(stepping)
        if stepping.wait == "function" and self.culprit.line():
            awaited = "its input"
        elif stepping.wait == "function" and self.is_one_of_several_workers:
            awaited = "a TensorFlow op, most likely for another worker or for its input"
        text = f"{subject} for {awaited}{self.culprit.clause()}."
        if not self.culprit.clause():
            return f"{text} Why it does not come was not found."
        if self.has_rivals:
            return f"{text} That may be why."
        return text

    def details(self) -> list[str]:
        stall = self.stall
        sentences = self.culprit.details()
        if self.is_from_outside and len(stall.threads[0].stack) > 1:
            sentences.append(f"{state_of(stall.threads[0])}{_called_from(stall.threads[0])}.")
        if stall.outside and not stall.starved and not self.is_from_outside:
            sentences.append("It waits for something outside the job, so it may only be idle.")
        if files := (self.culprit.thread or stall.threads[0]).files:
            sentences.append(f"The last input that was read is most likely {files[0]}.")
        elif stall.files:
            sentences.append(f"Open for reading: {', '.join(stall.files[-_MOST_FILES:])}.")
        for ended in reversed(stall.ended[-_MOST_ENDED_THREADS:]):
            if ended is not self.culprit.thread:
                sentences.append(self._how_it_ended(ended))
        for thread in stall.threads[1:MOST_THREADS]:
            if thread is not self.culprit.thread:
                sentences.append(f"{state_of(thread)}{_called_from(thread)}.")
        return sentences

    def data(self) -> Json:
        culprit = None
        if self.culprit.thread:
            culprit = self.culprit.thread.name
        return {"waits_for": self.stall.threads[0].wait, "thread": culprit}

    def _how_it_ended(self, thread: records.EndedThread) -> str:
        if thread.unread:
            return f"Unread in a Future lies {thread.error}, raised{at(thread.raised)}."
        if thread.error:
            return f"The thread {thread.name} raised {thread.error}{at(thread.raised)}."
        earlier = duration(max(self.stall.t - thread.t, 0))
        return f"The thread {thread.name}{at(thread.runs)} had returned {earlier} earlier."


def _called_from(thread: records.ThreadState) -> str:
    if len(thread.stack) < 2:
        return ""
    return f", called from {places(thread.stack[1:])}"


@dataclass(frozen=True)
class Standstill:
    """A stall that has not ended. From outside, it has threads only with py-spy."""

    stall: records.Stall
    recording: Recording

    @property
    def stepping(self) -> records.ThreadState:
        return self.stall.threads[0]

    @property
    def last_in_chain(self) -> records.ThreadState:
        """The thread at the end of the chain that the steps wait for. It may be the one that steps."""
        chain, _ = follow_waits(self.stall.threads, 0)
        return self.stall.threads[chain[-1]]

    def ring(self) -> list[records.ThreadState]:
        """Return the threads that wait for each other, if they may be what holds up the steps."""
        _, comes_full_circle_at = follow_waits(self.stall.threads, 0)
        if comes_full_circle_at is None and self.stepping.wait in ("lock", "join"):
            return []  # What the steps wait for is known, and it is no ring.
        return deadlocked(self.stall.threads)

    def cause_of_waiting(self, kind: str) -> Cause:
        """Return the cause that names what the steps wait for, and who is to blame."""
        culprit, has_rivals = stall_suspects.surest(self.stall, self.last_in_chain, self.recording)
        has_rivals = has_rivals or self.recording.is_from_outside  # Threads that have ended are not seen from there.
        facts = Waiting(self.stall, culprit, bool(self.recording.worker), has_rivals, self.recording.is_from_outside)
        site = culprit.line() or site_of(self.stepping) or site_of(self.last_in_chain)
        cause = Cause(kind, site, self.stepping.lock, facts, culprit.action)
        if has_rivals or not culprit.clause():
            cause.certainty = "possible"
        if has_rivals and culprit.clause():
            cause.action = SeeWhetherItGoesOn(culprit.action)
        return cause


def current(recording: Recording) -> records.Stall | None:
    """Return the last stall, unless steps came again or the program went on to end by itself."""
    stall = max(recording.stalls, key=lambda stall: stall.t, default=None)
    if stall is None or any(resumed.t > stall.t for resumed in recording.resumptions):
        return None
    if recording.ends and recording.ends[-1].how == "exit" and not recording.ends[-1].code:
        return None
    return stall


def past(recording: Recording) -> list[records.Stall]:
    """Return the stalls after which the program went on. The one that lasts may have been recorded twice."""
    if current(recording) is None:
        return recording.stalls
    last_resumed = max((resumed.t for resumed in recording.resumptions), default=0.0)
    return [stall for stall in recording.stalls if stall.t < last_resumed]
