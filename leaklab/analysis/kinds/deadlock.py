"""Threads that wait for each other, or one that holds the GIL."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Action, Cause, Facts, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.stalls import SeeWhetherItGoesOn, Standstill
from leaklab.analysis.symptoms.threads import MOST_THREADS, site_of, state_of, who_blocks
from leaklab.model.result import Json
from leaklab.recording import records


class DeadlockAction(PlainAction):
    USE_AN_RLOCK = "Release the lock first, or use an RLock where one thread takes it twice."
    DO_NOT_JOIN_UNDER_A_LOCK = "Do not wait for a thread while holding a lock that it needs."
    SHORTEN_THE_CALL = "Look at what makes this call so long, such as a regular expression that backtracks."
    RELEASE_THE_GIL = "Make the call release the GIL (ctypes.CDLL does, PyDLL does not), or run it in a child process."


@dataclass(frozen=True)
class TakeLocksInOneOrder:
    locks: list[str]

    def advice(self) -> str:
        return f"Take {' and '.join(self.locks)} in the same order everywhere, or release one before taking the other."


@dataclass(frozen=True)
class Ring(Facts):
    members: list[records.ThreadState]
    all_threads: list[records.ThreadState]
    holds_up_the_steps: bool  # The thread that steps was seen to be in it, or to wait for it.

    def summary(self) -> str:
        if self.holds_up_the_steps:
            return self._who_waits()
        return f"{self._who_waits()} That may be what the steps wait for."

    def _who_waits(self) -> str:
        if len(self.members) == 1:
            return f"{self.members[0].name} waits for a lock that it holds itself."
        return f"{' and '.join(thread.name for thread in self.members)} wait for each other."

    def details(self) -> list[str]:
        sentences = [who_blocks(thread, self.all_threads) for thread in self.members]
        stepping = self.all_threads[0]
        if stepping not in self.members:
            sentences.append(f"{state_of(stepping)}.")
        return sentences

    def data(self) -> Json:
        return {
            "ring": [thread.name for thread in self.members],
            "locks": [thread.lock for thread in self.members if thread.lock],
        }


@dataclass(frozen=True)
class GilIsHeld(Facts):
    computes: bool
    other_threads: list[records.ThreadState]

    def summary(self) -> str:
        if self.computes:
            return "A call into C computes and holds the GIL, so no Python thread can run."
        return "A call into C waits and holds the GIL, so no Python thread can run."

    def details(self) -> list[str]:
        return [f"{state_of(thread)}." for thread in self.other_threads]

    def data(self) -> Json:
        return {"waits_for": "gil", "computes": self.computes}


class Deadlock(Kind):
    name = "deadlock"

    def explain_stall(self, standstill: Standstill) -> Cause | None:
        stall = standstill.stall
        if stall.holds_gil:
            return self._held_gil(stall)
        if not stall.threads:
            return None
        if ring := standstill.ring():
            return self._ring(Ring(ring, stall.threads, holds_up_the_steps=standstill.last_in_chain in ring))
        stepping = standstill.stepping
        last = standstill.last_in_chain
        # Only the thread that steps would have made room in the queue.
        waits_for_the_steps = last is not stepping and last.wait == "full-queue"
        if waits_for_the_steps or "lock" in (stepping.wait, last.wait):
            return standstill.cause_of_waiting(self.name)
        return None

    def _ring(self, facts: Ring) -> Cause:
        ring = facts.members
        locks = [thread.lock for thread in ring if thread.lock]
        action: Action = DeadlockAction.DO_NOT_JOIN_UNDER_A_LOCK
        if len(ring) == 1:
            action = DeadlockAction.USE_AN_RLOCK
        elif len(locks) > 1:
            action = TakeLocksInOneOrder(locks)
        cause = Cause(self.name, site_of(ring[0]), ", ".join(locks) or None, facts, action)
        if not facts.holds_up_the_steps:
            cause.certainty = "possible"
            cause.action = SeeWhetherItGoesOn(action)
        return cause

    def _held_gil(self, stall: records.Stall) -> Cause:
        site = None
        others = stall.threads[:MOST_THREADS]
        if others and others[0].wait is None:  # The one that has the GIL comes first, if it could be told.
            site = site_of(others.pop(0))
        action = DeadlockAction.RELEASE_THE_GIL
        if stall.computes:
            action = DeadlockAction.SHORTEN_THE_CALL
        return Cause(self.name, site, "the GIL", GilIsHeld(stall.computes, others), action)
