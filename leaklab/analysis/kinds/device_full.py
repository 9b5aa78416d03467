"""A working set, or growth, that does not fit on the device."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalAction, RefusalFacts


class FullDeviceAction(PlainAction):
    END_THE_GROWTH = "End the growth; a smaller batch only delays this."


@dataclass(frozen=True)
class FilledByGrowth(RefusalFacts):
    def why(self) -> str:
        return f"The growth has filled {self.refusal.device_name}."


@dataclass(frozen=True)
class StepDoesNotFit(RefusalFacts):
    def why(self) -> str:
        return f"A step does not fit{self.refusal.input_clause()}."


class DeviceFull(Kind):
    name = "device-full"

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.GROWTH:
            return refusal.cause(self.name, FilledByGrowth(refusal), FullDeviceAction.END_THE_GROWTH)
        if refusal.reason is Reason.LARGE_STEP:
            action = refusal.shrink(RefusalAction.MAKE_THE_STEP_SMALLER)
            return refusal.cause(self.name, StepDoesNotFit(refusal), action)
        return None
