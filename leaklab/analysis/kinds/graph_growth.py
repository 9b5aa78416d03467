"""Ops that are added to a TF1 graph in the loop, and whole graphs that stay."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Claim
from leaklab.analysis.evidence import GroupHistory
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import window_lines
from leaklab.model.result import Json
from leaklab.model.units import counted, size


class GraphAction(PlainAction):
    BUILD_OPS_ONCE = (
        "Build these ops once before the loop, feed values through placeholders, and call graph.finalize()."
    )
    REUSE_ONE_GRAPH = "Build one graph and reuse it, or close each Session and drop its graph."


@dataclass(frozen=True)
class OpsAdded(Facts):
    count: float
    by_this_line: float
    example: str | None
    constant_bytes: float

    def summary(self) -> str:
        return f"The loop has added {counted(self.count, 'op')} to the graph."

    def details(self) -> list[str]:
        sentences = [f"This line added {self.by_this_line:,.0f}, such as {self.example}."]
        if self.constant_bytes > thresholds.CONSTANTS_WORTH_A_MENTION:
            sentences.append(f"Their constants take {size(self.constant_bytes)}, and the session copies them.")
        return sentences

    def data(self) -> Json:
        return {"ops": self.count, "ops_of_this_line": self.by_this_line, "constant_bytes": self.constant_bytes}


@dataclass(frozen=True)
class GraphsStay(Facts):
    count: float

    def summary(self) -> str:
        return f"{counted(self.count, 'graph')} that this line ran are still alive."

    def data(self) -> Json:
        return {"graphs": self.count}


class GraphGrowth(Kind):
    name = "graph-growth"

    def claims(self) -> list[Claim]:
        evidence = self.evidence
        claims = []
        if adding := [group for group in evidence.groups("ops") if evidence.multiplies(group.made)]:
            claims.append(self._claim_of_ops(adding))
        return claims + [self._claim_of_graphs(group) for group in evidence.multiplying("graphs")]

    def _claim_of_ops(self, groups: list[GroupHistory]) -> Claim:
        main = max(groups, key=lambda group: _bytes_of_ops(group).last)
        facts = OpsAdded(
            count=sum(group.made.last for group in groups),
            by_this_line=main.made.last,
            example=main.record.op,
            constant_bytes=sum(group.bytes.last for group in groups),
        )
        cause = Cause(self.name, main.record.site, "the graph", facts, GraphAction.BUILD_OPS_ONCE)
        return Claim(
            cause=cause,
            owner="graphs",
            held=sum(map(_bytes_of_ops, groups), Series()),
            measured_part=sum((group.bytes for group in groups), Series()),
            count=sum((group.made for group in groups), Series()),
            lines=[group.record.site for group in groups] + window_lines.sites_of_clocks(self.evidence, "session"),
            stretch=thresholds.GRAPH_STRETCH,
        )

    def _claim_of_graphs(self, graphs: GroupHistory) -> Claim:
        facts = GraphsStay(graphs.alive.last)
        return Claim(
            cause=Cause(self.name, graphs.record.site, "graphs", facts, GraphAction.REUSE_ONE_GRAPH),
            owner="graphs",
            held=graphs.alive * thresholds.BYTES_A_GRAPH,
            count=graphs.alive,
            lines=[group.record.site for group in self.evidence.groups("ops")],
            stretch=thresholds.GRAPH_STRETCH,
            may_hold_more=True,
            objects=("graph", "session"),
        )


def _bytes_of_ops(ops: GroupHistory) -> Series:
    """Estimate what a line's ops hold. Each constant is there twice: in the graph and in the session."""
    return ops.bytes * 2 + ops.made * thresholds.BYTES_AN_OP
