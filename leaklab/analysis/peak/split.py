"""What a peak is made of, and the sentences and the advice that follow from that."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, at
from leaklab.model.result import Json
from leaklab.model.units import size
from leaklab.recording.records import Maker


class Part(Enum):
    """A member's value is its name in the facts."""

    WEIGHTS = "weights"
    OPTIMIZER = "optimizer_state"
    GRADIENTS = "gradients"
    DATA = "data"
    ACTIVATIONS = "activations"

    @property
    def words(self) -> str:
        return self.value.replace("_", " ")


_ADVICE = {
    Part.WEIGHTS: "Use a narrower model or smaller embeddings, or keep frozen weights in 16 bits.",
    Part.OPTIMIZER: "Use an optimizer with less state, such as SGD or Adafactor, or freeze layers.",
    Part.GRADIENTS: "Freeze layers, or narrow the largest: its gradient and updates are as large as its weights.",
    Part.DATA: "Read the data from files as it is needed, keep it in a smaller type, or lower the pipeline's buffers.",
}

PartBasis = Literal[
    "measured",  # It was sized where it lies, or memory was seen to rise by it.
    "arithmetic",  # It was added up from the shapes in a graph.
]


@dataclass(frozen=True)
class Share:
    part: Part
    bytes: float
    basis: PartBasis


@dataclass(frozen=True)
class Scaling:
    """How the need follows one axis of the input."""

    what: str  # `batch`, or the length of an axis.
    size: int
    bytes: float  # That follow it.
    largest_fit: int | None
    room: float | None  # What the job may have.

    @property
    def must_shrink(self) -> bool:
        return self.largest_fit is not None and self.largest_fit < self.size

    def sentence(self) -> str:
        text = f"{size(self.bytes)} of the peak is due to the {self.what} of {self.size:,}"
        if self.largest_fit and self.room and not self.must_shrink:
            text += f", and one of up to about {self.largest_fit:,} would fit in {size(self.room)}"
        return f"{text}."


@dataclass
class PeakSplit:
    """The parts of one peak. With `rest` they add up to `total`."""

    total: float
    shares: list[Share]
    largest: list[Maker]
    is_on_the_host: bool
    is_projected: bool  # The step did not get that far.
    scaling: Scaling | None = None

    @property
    def rest(self) -> float:
        return max(self.total - sum(share.bytes for share in self.shares), 0)

    @property
    def largest_first(self) -> list[Share]:
        return sorted((share for share in self.shares if share.bytes >= 1), key=lambda share: -share.bytes)

    def sentence(self) -> str:
        parts = [f"{share.part.words} {size(share.bytes)}" for share in self.largest_first]
        if self.rest and self.is_on_the_host:
            parts.append(f"and {size(self.rest)} for TensorFlow itself, working space and all else")
        elif self.rest:
            parts.append(f"and {size(self.rest)} for working space and other tensors")
        if self.is_projected and any(share.basis == "arithmetic" for share in self.largest_first[:1]):
            return f"It needs about {size(self.total)}: {', '.join(parts)}."
        if self.is_projected:
            return f"It needs {size(self.total)} or more: {', '.join(parts)}."
        return f"In the peak of {size(self.total)}: {', '.join(parts)}."

    def details(self) -> list[str]:
        sentences = []
        if self.largest:
            sentences.append(f"The largest: {', '.join(map(_maker_phrase, self.largest))}.")
        on_the_basis = self._on_the_basis()
        if self.scaling:
            on_the_basis += f" {self.scaling.sentence()}"
        return [*sentences, on_the_basis]

    def data(self) -> Json:
        parts = [{"part": each.part.value, "bytes": each.bytes, "basis": each.basis} for each in self.largest_first]
        data: Json = {
            "peak_bytes": self.total,
            "peak_parts": [*parts, {"part": "rest", "bytes": self.rest, "basis": "measured"}],
            "largest_makers": [_maker_data(maker) for maker in self.largest],
        }
        if self.scaling:
            data["largest_fit"] = self.scaling.largest_fit
        return data

    def action(self, usual: Action, leads: bool) -> Action:
        """Return the advice for the largest part. If that does not lead, it follows the `usual` one."""
        if self.scaling and self.scaling.must_shrink:
            usual = FitTheHost(self.scaling, usual)
        top = next(iter(self.largest_first), None)
        if top is None or top.part not in _ADVICE or top.bytes < thresholds.LARGEST_PART_SHARE * self.total:
            return usual
        return LowerTheLargestPart(top.part, usual, leads, self._smaller_batch_helps())

    def _smaller_batch_helps(self) -> bool:
        activations = sum(share.bytes for share in self.shares if share.part is Part.ACTIVATIONS)
        return activations >= thresholds.LARGEST_PART_SHARE * self.total

    def _on_the_basis(self) -> str:
        added_up = [share.part.words for share in self.largest_first if share.basis == "arithmetic"]
        if not added_up:
            return "Each part was measured."
        return f"The {' and '.join(added_up)} are arithmetic on the graph's shapes, and the other parts were measured."


@dataclass(frozen=True)
class FitTheHost:
    scaling: Scaling
    how: Action

    def advice(self) -> str:
        scaling = self.scaling
        fit = (
            f"The largest {scaling.what} that would fit in {size(scaling.room or 0)} is about {scaling.largest_fit:,}."
        )
        return f"{fit} {self.how.advice()}"


@dataclass(frozen=True)
class LowerTheLargestPart:
    """For a peak that is not mostly activations."""

    part: Part
    usual: Action
    leads: bool
    smaller_batch_helps: bool

    def advice(self) -> str:
        own = f"The largest part is the {self.part.words}, which no batch size changes. {_ADVICE[self.part]}"
        if self.part is Part.DATA:
            own = f"The largest part is the data. {_ADVICE[self.part]}"
        if not self.leads:
            return f"{self.usual.advice()} {own}"
        if self.smaller_batch_helps:
            return f"{own} {self.usual.advice()}"
        return own


def _maker_phrase(maker: Maker) -> str:
    if maker.name is None:
        return f"{size(maker.bytes)}{at(maker.site)}"
    return f"{size(maker.bytes)} in `{maker.name}`{at(maker.site)}"


def _maker_data(maker: Maker) -> Json:
    data: Json = {"name": maker.name, "bytes": maker.bytes, "shape": maker.shape, "file": None, "line": None}
    if maker.site:
        data.update(file=maker.site.file, line=maker.site.line)
    return data
