"""One input that is far larger than the others."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction, at
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms.devices import DeviceSpike
from leaklab.analysis.symptoms.inputs import LargeInput, large_input
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.analysis.symptoms.spikes import Spike
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.model.units import size


class InputAction(PlainAction):
    CUT_OR_FILTER = "Cut or split inputs to a fixed size, or filter out the longest."
    CUT = "Cut or split inputs to a fixed size."
    CUT_THE_LARGER = "Cut or split larger inputs, or filter them out."
    PRINT_THE_SHAPES = "Print the inputs' shapes at each step. If these steps have the largest, cut or filter them."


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

    def data(self) -> Json:
        return self.spike.data()


@dataclass(frozen=True)
class InputMayNeedMore(InputNeedsMore):
    fed_elsewhere: tuple[Site, LargeInput] | None = None  # At another `Session.run`, such as a reader's.

    def details(self) -> list[str]:
        sentences = super().details()
        if self.fed_elsewhere:
            site, large = self.fed_elsewhere
            sentences.append(f"It may get its inputs from the Session.run{at(site)}. There, {large.phrase()}.")
        return sentences

    def summary(self) -> str:
        text = f"One step needs {size(self.spike.excess)} more than a usual one, perhaps for a larger input"
        if self.spike.large_input:
            return f"{text}: {self.spike.large_input.phrase()}."
        return f"{text}. The shapes of its inputs were not seen."


@dataclass(frozen=True)
class InputDoesNotFit(RefusalFacts):
    def why(self) -> str:
        return f"One input does not fit{self.refusal.input_clause()}."


class OutlierInput(Kind):
    name = "outlier-input"

    def explain_spike(self, spike: Spike) -> Cause | None:
        if spike.killed_before_a_step:
            return None
        if spike.large_input and spike.large_input.is_far_larger:
            return spike.cause(self.name, InputNeedsMore(spike), InputAction.CUT_OR_FILTER)
        may_be_larger = spike.large_input or not spike.surge.shapes
        if not (may_be_larger and self._is_in_a_later_training_step(spike)):
            return None
        facts = InputMayNeedMore(spike, self._fed_elsewhere(spike))
        cause = spike.cause(self.name, facts, InputAction.PRINT_THE_SHAPES)
        cause.certainty = "possible"
        return cause

    def explain_device_spike(self, spike: DeviceSpike) -> Cause | None:
        if spike.is_an_outlier:
            return spike.cause(self.name, InputAction.CUT)
        return None

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.LARGE_INPUT:
            return refusal.cause(self.name, InputDoesNotFit(refusal), refusal.shrink(InputAction.CUT_THE_LARGER))
        return None

    def _fed_elsewhere(self, spike: Spike) -> tuple[Site, LargeInput] | None:
        """For a session's step that is fed nothing, find a far larger input among those of the other runs."""
        if spike.clock is None or spike.clock.kind != "session" or spike.surge.shapes:
            return None
        for clock in self.evidence.clocks.values():
            if clock.kind != "session" or clock.site is None:
                continue
            for shapes in clock.shapes:
                large = large_input(shapes, [other for other in clock.shapes if other != shapes])
                if large and large.is_far_larger:
                    return clock.site, large
        return None

    def _is_in_a_later_training_step(self, spike: Spike) -> bool:
        """Whether the very call that trains needed more, now and then, than it had before."""
        clock = spike.clock
        if clock is None or clock.kind == "keras" or clock.site != spike.surge.site:
            return False
        return clock.phase == "train" and not spike.is_regular and spike.calls_before > thresholds.WARM_UP_STEPS
