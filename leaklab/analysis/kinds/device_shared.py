"""Another process that holds much of the card."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, PlainAction
from leaklab.analysis.gpu.figures import named
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.model.result import Json
from leaklab.model.units import size
from leaklab.recording import records


class SharingAction(PlainAction):
    END_OR_MOVE_THE_OTHER = "End the other process, or give each its own GPU with CUDA_VISIBLE_DEVICES."
    ASK_THE_HOST = (
        "Run `nvidia-smi` on the host while this job is stopped. "
        "If the card is still in use, end that process, or give each its own GPU with CUDA_VISIBLE_DEVICES."
    )


@dataclass(frozen=True)
class HeldByOthers(RefusalFacts):
    card: records.Card

    def is_a_guess(self) -> bool:
        return not self.card.own

    def why(self) -> str:
        part = f"{size(self.refusal.held_by_others())} of the card's {size(self.card.total)}"
        if self.is_a_guess():
            return f"Other processes may hold {part}: so much is in use beyond what this job could have taken."
        text = f"Other processes hold {part}"
        if self.card.others:
            text += f": {named(self.card.others)}"
        return f"{text}."

    def data(self) -> Json:
        return {**super().data(), "others_bytes": self.refusal.held_by_others()}


class DeviceShared(Kind):
    name = "device-shared"

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if not refusal.card or refusal.reason is not Reason.OTHER_PROCESSES:
            return None
        facts = HeldByOthers(refusal, refusal.card)
        if facts.is_a_guess():
            return refusal.cause(self.name, facts, SharingAction.ASK_THE_HOST)
        return refusal.cause(self.name, facts, SharingAction.END_OR_MOVE_THE_OTHER)
