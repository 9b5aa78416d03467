"""One allocation that could never fit."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalAction, RefusalFacts


class ArrayAction(PlainAction):
    FEED_IN_BATCHES = 'Feed the array in batches, or build its Dataset under `with tf.device("CPU"):`.'


@dataclass(frozen=True)
class WholeArray(RefusalFacts):
    def why(self) -> str:
        return f"A whole array is copied to {self.refusal.device_name} as one tensor."


@dataclass(frozen=True)
class LargerThanTheDevice(RefusalFacts):
    def why(self) -> str:
        return f"One request is larger than all of {self.refusal.device_name}{self.refusal.input_clause()}."


class OversizedRequest(Kind):
    name = "oversized-request"

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.WHOLE_ARRAY:
            return refusal.cause(self.name, WholeArray(refusal), ArrayAction.FEED_IN_BATCHES)
        if refusal.reason is Reason.LARGER_THAN_THE_DEVICE:
            action = refusal.shrink(RefusalAction.MAKE_THE_STEP_SMALLER)
            return refusal.cause(self.name, LargerThanTheDevice(refusal), action)
        return None
