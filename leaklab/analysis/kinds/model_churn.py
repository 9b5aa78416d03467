"""Models, layers, optimizers or variables that are made again and again."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction, places
from leaklab.analysis.claim import Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms.collections import CollectionAction, LargeCollection, MadeAndDropped
from leaklab.analysis.symptoms.leftovers import KeptOutputs
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.model.units import counted, size
from leaklab.recording import records

_MOST_OTHER_LINES = 4


class ModelAction(PlainAction):
    BUILD_ONCE = "Build the model once and reset its weights, or keep plain numbers from each and let the model go."
    BUILD_IN_ITS_OWN_CELL = "Build the model in a cell of its own. Or begin the cell with `model = None; gc.collect()`."


@dataclass(frozen=True)
class VariablesStay(Facts):
    count: float
    value_bytes: float
    other_lines: list[Site]

    def summary(self) -> str:
        return f"Models or variables are made in the loop and stay: {counted(self.count, 'variable')} so far."

    def details(self) -> list[str]:
        sentences = [f"Their values alone take {size(self.value_bytes)}."]
        if self.other_lines:
            sentences.append(f"More are made at {places(self.other_lines[:_MOST_OTHER_LINES])}.")
        return sentences

    def data(self) -> Json:
        return {"variables": self.count, "value_bytes": self.value_bytes}


@dataclass(frozen=True)
class ModelsOfEarlierRuns(Facts):
    """The models that earlier runs of a notebook's cell built."""

    count: int
    bytes: int

    def summary(self) -> str:
        verb = "take"
        if self.count == 1:
            verb = "takes"
        earlier = counted(self.count, "earlier one")
        return f"The model is built anew on each run of a cell, and {earlier} still {verb} {size(self.bytes)}."

    def details(self) -> list[str]:
        return [
            "No variable of yours refers to them. A model is a reference cycle, and goes only with a full collection."
        ]

    def data(self) -> Json:
        return {"models": self.count}


class ModelChurn(Kind):
    name = "model-churn"

    def claims(self) -> list[Claim]:
        groups = self.evidence.multiplying("variables")
        if not groups:
            return []
        value_bytes = sum(group.bytes.last for group in groups)
        heavy = [group for group in groups if group.bytes.last >= thresholds.MODEL_LINE_SHARE * value_bytes]
        main = next((group for group in heavy if group.record.site), groups[0])
        other_lines = [group.record.site for group in groups if group is not main and group.record.site]
        facts = VariablesStay(sum(group.alive.last for group in groups), value_bytes, other_lines)
        claim = Claim(
            cause=Cause(self.name, main.record.site, "variables", facts, ModelAction.BUILD_ONCE),
            owner="models",
            held=sum((group.bytes + group.alive * thresholds.BYTES_A_VARIABLE for group in groups), Series()),
            measured_part=sum((group.bytes for group in groups), Series()),
            count=sum((group.alive for group in groups), Series()),
            lines=[*other_lines],
            stretch=thresholds.MODEL_STRETCH,
            objects=("model", "variable"),
            survival=max(group.alive.last / max(group.made.last, 1) for group in groups),
            owns=("function",),
            outranks_containers=True,
        )
        return [claim]

    def explain_collection(self, collection: LargeCollection) -> Cause | None:
        group = collection.group_that_it_freed("variables", self.evidence)
        if group is None:
            return None
        return Cause(self.name, group.site, None, MadeAndDropped("models"), CollectionAction.MAKE_ONCE_OR_COLLECT)

    def explain_leftover(self, leftover: records.Leftover) -> Cause | None:
        if leftover.what == "outputs" and leftover.models:
            return KeptOutputs(leftover).cause(self.name)
        if leftover.what == "models":
            facts = ModelsOfEarlierRuns(leftover.models, leftover.bytes)
            return Cause(self.name, leftover.site, "earlier models", facts, ModelAction.BUILD_IN_ITS_OWN_CELL)
        return None
