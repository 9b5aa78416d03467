"""Another process that holds much of the card."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.gpu.figures import named
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.model.units import size
from leaklab.recording import records


class SharingAction(PlainAction):
    END_OR_MOVE_THE_OTHER = "End the other process, or give each its own GPU with CUDA_VISIBLE_DEVICES."


@dataclass(frozen=True)
class HeldByOthers(RefusalFacts):
    card: records.Card

    def why(self) -> str:
        text = f"Other processes hold {size(self.refusal.held_by_others())} of the card's {size(self.card.total)}"
        if self.card.others:
            text += f": {named(self.card.others)}"
        return f"{text}."


class DeviceShared(Kind):
    name = "device-shared"

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.card and refusal.reason is Reason.OTHER_PROCESSES:
            return refusal.cause(self.name, HeldByOthers(refusal, refusal.card), SharingAction.END_OR_MOVE_THE_OTHER)
        return None
