"""One input that is far larger than the others."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.devices import DeviceSpike
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.analysis.symptoms.spikes import Spike
from leaklab.model.units import size


class InputAction(PlainAction):
    CUT_OR_FILTER = "Cut or split inputs to a fixed size, or filter out the longest."
    CUT = "Cut or split inputs to a fixed size."
    CUT_THE_LARGER = "Cut or split larger inputs, or filter them out."


@dataclass(frozen=True)
class InputNeedsMore(Facts):
    spike: Spike

    def summary(self) -> str:
        text = f"One input needs {size(self.spike.excess)} more than a usual step"
        if self.spike.large_input:
            text += f": {self.spike.large_input.phrase()}"
        return f"{text}."

    def details(self) -> list[str]:
        return self.spike.details()


@dataclass(frozen=True)
class InputDoesNotFit(RefusalFacts):
    def why(self) -> str:
        return f"One input does not fit{self.refusal.input_clause()}."


class OutlierInput(Kind):
    name = "outlier-input"

    def explain_spike(self, spike: Spike) -> Cause | None:
        if spike.killed_before_a_step or not (spike.large_input or self._is_in_a_later_training_step(spike)):
            return None
        return spike.cause(self.name, InputNeedsMore(spike), InputAction.CUT_OR_FILTER)

    def explain_device_spike(self, spike: DeviceSpike) -> Cause | None:
        if spike.is_in_training:
            return spike.cause(self.name, InputAction.CUT)
        return None

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.LARGE_INPUT:
            return refusal.cause(self.name, InputDoesNotFit(refusal), refusal.shrink(InputAction.CUT_THE_LARGER))
        return None

    def _is_in_a_later_training_step(self, spike: Spike) -> bool:
        """Whether the very call that trains needed more than before. Only its input can have changed."""
        clock = spike.clock
        if clock is None or clock.kind == "keras" or clock.site != spike.surge.site:
            return False
        return clock.phase == "train" and spike.step > self.evidence.first + thresholds.WARM_UP_STEPS
