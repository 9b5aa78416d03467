"""What a GradientTape recorded, while the tape is alive."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import origins, thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import tensors
from leaklab.model.result import Json
from leaklab.model.units import counted, size


class TapeAction(PlainAction):
    DROP_THE_TAPE = "Take the gradients at once and keep those, or drop the tape."
    ONE_TAPE_A_STEP = "Open a new tape inside each step, without persistent=True, and cut state with tf.stop_gradient."


@dataclass(frozen=True)
class TapeFacts(Facts):
    alive: float
    is_one_for_all_steps: bool
    unnamed_tensor_bytes: float

    def summary(self) -> str:
        if self.is_one_for_all_steps:
            return "One GradientTape stays open across the steps, and keeps the activations of them all."
        return f"{counted(self.alive, 'GradientTape')} opened here are still alive, with all they recorded."

    def details(self) -> list[str]:
        if self.unnamed_tensor_bytes > 0:
            return [f"{size(self.unnamed_tensor_bytes)} of live tensors had no name in your code."]
        return []

    def data(self) -> Json:
        return {"tapes": self.alive, "stays_open": self.is_one_for_all_steps}


class Tape(Kind):
    name = "tape"

    def claims(self) -> list[Claim]:
        unnamed = tensors.unnamed(self.evidence)
        claims = [self._claim(group, unnamed) for group in self.evidence.groups("tapes")]
        return list(filter(None, claims))

    def _claim(self, tapes: GroupHistory, unnamed: Series) -> Claim | None:
        evidence = self.evidence
        held = unnamed.continued(evidence.end)
        tensors_grow = evidence.gain_of(held) > 0
        stays_open = tapes.alive.at(evidence.end) >= 1 and evidence.gain_of(tapes.made) < 2
        if evidence.multiplies(tapes.alive):
            action = TapeAction.DROP_THE_TAPE
        elif stays_open and tensors_grow:
            action = TapeAction.ONE_TAPE_A_STEP
        else:
            return None
        basis = Basis.METERED
        if not tensors_grow:
            held = tapes.alive * thresholds.BYTES_A_TAPE
            basis = Basis.COUNTED
        facts = TapeFacts(tapes.alive.last, action is TapeAction.ONE_TAPE_A_STEP, unnamed.last)
        cause = Cause(self.name, tapes.record.site, "GradientTape", facts, action)
        return Claim(
            cause=cause,
            owner="tapes",
            held=held,
            basis=basis,
            count=tapes.alive,
            lines=[*origins.block_under(tapes.record.site, evidence.code)],
            stretch=thresholds.TAPE_STRETCH,
            may_hold_more=True,
            objects=("tape",),
        )
