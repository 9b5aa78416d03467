"""A step that waits for a producer that has ended or is stuck."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.stalls import Standstill


class IdleAction(PlainAction):
    WATCH_FROM_INSIDE = (
        "Unless it is meant to be idle, run it under `leaklab run`, which shows where each thread waits."
    )


@dataclass(frozen=True)
class IdleFromOutside(Facts):
    def summary(self) -> str:
        return "The process neither computes, reads nor writes. What it waits for cannot be seen from outside."


class StarvedInput(Kind):
    name = "starved-input"

    def explain_stall(self, standstill: Standstill) -> Cause | None:
        if not standstill.stall.threads:
            return Cause(self.name, None, None, IdleFromOutside(), IdleAction.WATCH_FROM_INSIDE, certainty="possible")
        return standstill.cause_of_waiting(self.name)
