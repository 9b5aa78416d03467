"""What a notebook holds although no variable refers to it, for the kinds that share its wording."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.model.result import Json
from leaklab.model.units import counted, size
from leaklab.recording import records


class NotebookAction(PlainAction):
    END_WITH_A_SEMICOLON = (
        "End such a cell with `;` so that its value is not kept. To free what is there, run `%reset -f out` "
        "and then `get_ipython().user_ns_hidden.clear()`."
    )


@dataclass(frozen=True)
class KeptOutputs(Facts):
    """The values that cells returned, which IPython keeps."""

    leftover: records.Leftover

    def summary(self) -> str:
        leftover = self.leftover
        text = f"`{leftover.holder}` keeps {counted(leftover.count or 0, 'output of a cell', 'outputs of cells')}"
        if leftover.models:
            text += f", and through them {counted(leftover.models, 'model')}"
        return f"{text}. That is {size(leftover.bytes)} that no variable of yours holds."

    def details(self) -> list[str]:
        sentences = []
        if largest := self.leftover.largest:
            sentences.append(f"The largest is `{largest.name}`, with {size(largest.bytes)}.")
        if self.leftover.models:
            sentences.append("The History that fit() returns keeps its model, so each run of the cell adds one.")
        return sentences

    def data(self) -> Json:
        return {"length": self.leftover.count, "models": self.leftover.models}

    def cause(self, kind: str) -> Cause:
        return Cause(kind, self.leftover.site, self.leftover.holder, self, NotebookAction.END_WITH_A_SEMICOLON)
