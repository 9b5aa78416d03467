"""One allocation that could never fit."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalAction, RefusalFacts


class ArrayAction(PlainAction):
    FEED_IN_BATCHES = 'Feed the array in batches, or build its Dataset under `with tf.device("CPU"):`.'
    PRINT_ITS_SIZE = (
        "Print the array's `nbytes`. If it is a whole dataset, feed it in batches; if not, the device was full before."
    )


@dataclass(frozen=True)
class WholeArray(RefusalFacts):
    def is_a_guess(self) -> bool:
        limit = self.refusal.limit or thresholds.UNKNOWN_DEVICE_SIZE
        return (self.refusal.record.bytes or 0) < thresholds.WHOLE_ARRAY_SHARE * limit

    def why(self) -> str:
        if self.is_a_guess():
            return f"A whole array is copied to {self.refusal.device_name} as one tensor, and may be too large."
        return f"A whole array is copied to {self.refusal.device_name} as one tensor."


@dataclass(frozen=True)
class LargerThanTheDevice(RefusalFacts):
    def why(self) -> str:
        return f"One request is larger than all of {self.refusal.device_name}{self.refusal.input_clause()}."


class OversizedRequest(Kind):
    name = "oversized-request"

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.WHOLE_ARRAY:
            facts = WholeArray(refusal)
            if facts.is_a_guess():
                return refusal.cause(self.name, facts, ArrayAction.PRINT_ITS_SIZE)
            return refusal.cause(self.name, facts, ArrayAction.FEED_IN_BATCHES)
        if refusal.reason is Reason.LARGER_THAN_THE_DEVICE:
            action = refusal.shrink(RefusalAction.MAKE_THE_STEP_SMALLER)
            return refusal.cause(self.name, LargerThanTheDevice(refusal), action)
        return None
