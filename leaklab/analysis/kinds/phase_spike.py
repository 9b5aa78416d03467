"""Set-up, the first step, evaluation or a checkpoint that needs far more than a step."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction, places
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms import spikes
from leaklab.analysis.symptoms.devices import DeviceSpike
from leaklab.analysis.symptoms.refusals import Reason, Refusal, RefusalFacts
from leaklab.analysis.symptoms.spikes import Spike, UnplacedPeak
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.model.units import size

_PHASES: dict[str | None, str] = {"eval": "evaluation", "predict": "prediction", "checkpoint": "saving a checkpoint"}
_NAMES = {**_PHASES, "setup": "the set-up", "first-step": "the first step", "later-stage": "one stage of training"}


class PhaseAction(PlainAction):
    WORK_IN_PIECES = "Do this work in pieces no larger than a training batch."
    SMALLER_BATCHES = "Do it in smaller batches."
    MAKE_THE_STEP_SMALLER = (
        "Lower the batch size, the input length or the model's width: this is what one step needs, and no leak."
    )
    LOOK_AROUND_THE_STEP = "Print what runs around that step, and the shapes of its input, to learn what needs it."
    WATCH_FROM_INSIDE = "Run the job under `leaklab run` to learn the line."


@dataclass(frozen=True)
class PhaseNeedsMore(Facts):
    spike: Spike
    phase: str | None  # setup, first-step, later-stage, eval, predict or checkpoint.
    function: str | None

    def summary(self) -> str:
        phase = _NAMES.get(self.phase, "one phase")
        if self.function:
            phase += f" ({self.function})"
        if self.spike.killed_before_a_step:
            return f"The job died in {phase}, {size(self.spike.excess)} into a rise."
        return f"{phase[0].upper()}{phase[1:]} needs {size(self.spike.excess)} more than a usual step."

    def details(self) -> list[str]:
        return self.spike.details()

    def data(self) -> Json:
        return {**self.spike.data(), "phase": self.phase, "function": self.function}


@dataclass(frozen=True)
class BriefPeak(Facts):
    unit: str
    step: int
    excess: float

    def summary(self) -> str:
        return f"Near {self.unit} {self.step:,}, memory rose {size(self.excess)} above the usual for a moment."

    def details(self) -> list[str]:
        return ["It was too brief to tie to a line. The line shown is the step's, and may not be the one."]

    def data(self) -> Json:
        return {"steps": [self.step]}


@dataclass(frozen=True)
class PeakFromOutside(Facts):
    seconds: float
    excess: float
    stack: list[Site]

    def details(self) -> list[str]:
        if not self.stack:
            return []
        sentences = ["The line was read from outside while memory rose. After a very fast rise it can be a later one."]
        if len(self.stack) > 1:
            sentences.append(f"It was called from {places(self.stack[1:])}.")
        return sentences

    def summary(self) -> str:
        return f"After {self.seconds:,.0f} s, memory rose {size(self.excess)} above the usual, and came back."

    def data(self) -> Json:
        return {"seconds": self.seconds}


@dataclass(frozen=True)
class PhaseDoesNotFit(RefusalFacts):
    def why(self) -> str:
        names: dict[str | None, str] = {"eval": "Evaluation", "predict": "Prediction"}
        phase = names.get(self.refusal.record.phase, "Work outside the training step")
        return f"{phase} does not fit{self.refusal.input_clause()}."


class PhaseSpike(Kind):
    name = "phase-spike"

    def explain_spike(self, spike: Spike) -> Cause | None:
        facts = PhaseNeedsMore(spike, self._phase(spike), self._function(spike))
        if spike.killed_before_a_step or facts.phase in ("first-step", "later-stage"):
            return spike.cause(self.name, facts, PhaseAction.MAKE_THE_STEP_SMALLER)
        return spike.cause(self.name, facts, PhaseAction.WORK_IN_PIECES)

    def explain_unplaced_peak(self, peak: UnplacedPeak) -> Cause | None:
        evidence = self.evidence
        if peak.surge:
            seen = PeakFromOutside(peak.point.t, peak.excess, peak.surge.stack)
            return Cause(self.name, peak.surge.site, None, seen, PhaseAction.WORK_IN_PIECES, certainty="possible")
        if evidence.recording.is_from_outside:
            from_outside = PeakFromOutside(peak.point.t, peak.excess, [])
            return Cause(self.name, None, None, from_outside, PhaseAction.WATCH_FROM_INSIDE, certainty="possible")
        facts = BriefPeak(evidence.timeline.unit, peak.point.step, peak.excess)
        return Cause(self.name, evidence.step_site, None, facts, PhaseAction.LOOK_AROUND_THE_STEP, certainty="possible")

    def explain_device_spike(self, spike: DeviceSpike) -> Cause | None:
        if spike.is_in_training:
            return spike.cause(self.name, PhaseAction.MAKE_THE_STEP_SMALLER)
        return spike.cause(self.name, PhaseAction.WORK_IN_PIECES)

    def explain_refusal(self, refusal: Refusal) -> Cause | None:
        if refusal.reason is Reason.OTHER_PHASE:
            return refusal.cause(self.name, PhaseDoesNotFit(refusal), refusal.shrink(PhaseAction.SMALLER_BATCHES))
        return None

    def _phase(self, spike: Spike) -> str | None:
        phase_of = self.evidence.timeline.phase_of
        clock = spike.clock
        phase = None
        if clock:
            phase = phase_of.get(clock.id) or clock.phase
        if spike.step == 0:
            if phase in ("train", "step") or spike.surge is spikes.surge_in_unfinished_call(self.evidence):
                return "first-step"
            contents = spike.surge.contents
            if contents and contents.graph and contents.graph.gradients:  # Its rise began while the step was traced.
                return "first-step"
            return "setup"
        if clock and not clock.phase and "eval" in phase_of.values():
            return "eval"  # Keras told of an evaluation, and this is a call that it makes.
        if phase in _PHASES:
            return phase
        is_a_new_call = spike.calls_before <= thresholds.WARM_UP_STEPS < spike.step - spike.calls_before
        if clock and clock.phase == "train" and (spike.is_regular or is_a_new_call):
            return "later-stage"
        return None

    def _function(self, spike: Spike) -> str | None:
        if function := self.evidence.code.function_around(spike.surge.site):
            return function.name
        if spike.clock and spike.clock.kind == "function":
            return spike.clock.name
        return None
