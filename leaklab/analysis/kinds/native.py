"""Memory of C or C++ code that no other kind accounts for: in malloc, mapped directly, or on a GPU."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Action, Cause, Facts, PlainAction, at
from leaklab.analysis.claim import Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.symptoms import unclaimed
from leaklab.analysis.symptoms.devices import DeviceGrowth
from leaklab.analysis.symptoms.resident import GrowthOutsideMalloc
from leaklab.analysis.symptoms.unclaimed import BlamedLine, UnclaimedGrowth
from leaklab.model.site import Site
from leaklab.recording import records

# TensorFlow gives no bytes for what these stages keep.
_UNMEASURED_STAGES = {
    "group_by_window": "each element until its window is full",
    "unique": "every value that it has seen",
}


class NativeAction(PlainAction):
    MAKE_ONCE_OR_FREE = "Make what this line creates once, outside the loop, or free it after each use."
    MAKE_THE_TABLE_ONCE = (
        "TensorFlow keeps each lookup table for good. Make it once, or pass experimental_is_anonymous=True."
    )
    RUN_FOR_LONGER = (
        "Run for longer so that more steps are traced, or take parts out of the loop until the growth stops."
    )
    CLOSE_MAPPINGS = "Close each mmap or shared-memory block after use."
    LOOK_FOR_TENSORFLOW_OBJECTS = "Look for variables, models, persistent tapes or iterators that are made in the loop."


@dataclass(frozen=True)
class AlsoRuleOutThePipeline:
    first: Action

    def advice(self) -> str:
        hint = "tf.data works on other threads meanwhile: to rule it out, loop over the dataset alone."
        return f"{self.first.advice()} {hint}"


@dataclass(frozen=True)
class InMalloc(Facts):
    has_a_line: bool
    line: BlamedLine | None
    unmeasured_stage: records.Stage | None

    def summary(self) -> str:
        if self.has_a_line:
            return "C or C++ memory that this line allocates stays in use, and no Python object accounts for it."
        return "C or C++ memory stays in use. No Python object accounts for it, and it was not traced to a line."

    def details(self) -> list[str]:
        sentences = unclaimed.sentences_on(self.line)
        if stage := self.unmeasured_stage:
            keeps = _UNMEASURED_STAGES[stage.op]
            sentences.append(f"A suspect that cannot be measured: {stage.op}(){at(stage.site)} keeps {keeps}.")
        return sentences


@dataclass(frozen=True)
class MappedDirectly(Facts):
    def summary(self) -> str:
        return "Memory that is mapped directly, outside malloc, keeps growing."


@dataclass(frozen=True)
class OnADevice(Facts):
    device_name: str

    def summary(self) -> str:
        return f"Tensors on {self.device_name} pile up, and no Python container that grows was found to hold them."


class Native(Kind):
    name = "native"

    def explain_unclaimed(self, growth: UnclaimedGrowth) -> Claim | None:
        """The ledger counts it as explained only where a window tied it to a line."""
        if not growth.all_was_looked_for:
            return None
        if not self.evidence.points[-1].knows_malloc:
            return unclaimed.nameless_claim(self.name, growth, self.evidence)
        if growth.site is None:
            return Claim(cause=self._in_malloc(growth), owner="unexplained", held=growth.held)
        return Claim(cause=self._in_malloc(growth), owner="native", held=growth.held)

    def explain_outside_malloc(self, growth: GrowthOutsideMalloc) -> Cause | None:
        site = self.evidence.step_site
        if mapping := [line for line in self.evidence.window_lines if line.mapped > 0]:
            site = max(mapping, key=lambda line: line.mapped).site
        return Cause(self.name, site, None, MappedDirectly(), NativeAction.CLOSE_MAPPINGS)

    def explain_device_growth(self, growth: DeviceGrowth) -> Cause | None:
        facts = OnADevice(growth.device.name)
        return Cause(self.name, self.evidence.step_site, None, facts, NativeAction.LOOK_FOR_TENSORFLOW_OBJECTS)

    def _in_malloc(self, growth: UnclaimedGrowth) -> Cause:
        evidence = self.evidence
        iterators = evidence.groups("iterators")
        placed_stages = [stage for stage in evidence.recording.stages if stage.site]
        stage = next((stage for stage in placed_stages if stage.op in _UNMEASURED_STAGES), None)
        site = growth.site
        # The head of a loop over a dataset only waits for its stages, so what it is charged is theirs.
        if stage and (site is None or site in [group.record.site for group in iterators]):
            site = stage.site
        action = self._action(growth.site)
        if any(group.alive.last for group in iterators):
            action = AlsoRuleOutThePipeline(action)
        facts = InMalloc(growth.site is not None, growth.line, stage)
        return Cause(self.name, site or evidence.step_site, None, facts, action)

    def _action(self, site: Site | None) -> Action:
        if site is None:
            return NativeAction.RUN_FOR_LONGER
        line = self.evidence.code.line(site)
        if "lookup" in line.lower() or "HashTable" in line:
            return NativeAction.MAKE_THE_TABLE_ONCE
        return NativeAction.MAKE_ONCE_OR_FREE
