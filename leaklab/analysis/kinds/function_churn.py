"""New tf.functions, or the functions of new datasets, that are made in the loop."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.evidence import GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import traces
from leaklab.analysis.symptoms.collections import CollectionAction, LargeCollection, MadeAndDropped
from leaklab.model.result import Json
from leaklab.model.units import counted


class FunctionAction(PlainAction):
    BUILD_THE_DATASET_ONCE = "Build the dataset once, before the loop, and iterate over it again."
    MAKE_THE_FUNCTION_ONCE = "Make the tf.function once, outside the loop, and pass what changes as an argument."
    LOAD_ONCE = "Load or compile once, outside the loop."


@dataclass(frozen=True)
class FunctionsRemade(Facts):
    function: str
    is_of_a_dataset: bool
    is_the_users: bool
    is_compiled: bool  # By XLA.
    made: float
    alive: float

    def summary(self) -> str:
        if self.is_of_a_dataset:
            return f"A new dataset is built in the loop, and its functions were traced {self.made:,.0f} times."
        if self.is_the_users:
            return f"{self.function} was made into a new tf.function {self.made:,.0f} times."
        return f"This line made a new tf.function ({self.function}) {self.made:,.0f} times."

    def details(self) -> list[str]:
        if self.is_compiled:
            return ["XLA keeps what it compiled after the function has gone."]
        return [f"{counted(self.alive, 'graph')} still alive."]

    def data(self) -> Json:
        return {"function": self.function, "made": self.made, "alive": self.alive}


class FunctionChurn(Kind):
    name = "function-churn"

    def claims(self) -> list[Claim]:
        return [self._claim(groups) for groups in traces.multiplying(self.evidence).remade]

    def explain_collection(self, collection: LargeCollection) -> Cause | None:
        group = collection.group_that_it_freed("functions", self.evidence)
        if group is None:
            return None
        return Cause(self.name, group.site, None, MadeAndDropped("functions"), CollectionAction.MAKE_ONCE_OR_COLLECT)

    def _claim(self, groups: list[GroupHistory]) -> Claim:
        main = max(groups, key=lambda group: (group.record.kind == "functions", group.bytes.last))
        facts = FunctionsRemade(
            function=main.record.name,
            is_of_a_dataset=traces.is_of_a_dataset(main),
            is_the_users=bool(main.record.defined_by_user),
            is_compiled=bool(main.record.jit),
            made=main.made.last,
            alive=main.alive.last,
        )
        ids = {group.record.id for group in groups}
        claim = Claim(
            cause=Cause(self.name, main.record.site, main.record.name, facts, _action(facts)),
            owner="graphs",
            held=sum((traces.bytes_of(group, self.evidence) for group in groups), Series()),
            basis=Basis.METERED,
            count=traces.surviving(main),
            lines=[trace.site for trace in self.evidence.recording.traces if trace.group in ids],
            survival=main.alive.last / max(main.made.last, 1),
            stretch=thresholds.FUNCTION_STRETCH,
        )
        if not facts.is_compiled:  # What XLA keeps stays whoever holds the function.
            claim.objects = ("function", "dataset", "graph")
        return claim


def _action(facts: FunctionsRemade) -> Action:
    if facts.is_of_a_dataset:
        return FunctionAction.BUILD_THE_DATASET_ONCE
    if facts.is_the_users:
        return FunctionAction.MAKE_THE_FUNCTION_ONCE
    return FunctionAction.LOAD_ONCE
