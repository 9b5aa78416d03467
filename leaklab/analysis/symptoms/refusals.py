"""A request that a device refused: why, on which line, and what would fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, Cause, Facts, PlainAction, places
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu import largest_fit, neighbours
from leaklab.analysis.gpu.axes import Axis, axis_of
from leaklab.analysis.gpu.figures import LargestFit, card_of, is_cpu
from leaklab.analysis.gpu.largest_fit import Capacity
from leaklab.analysis.symptoms import inputs
from leaklab.model.result import Ending, Json, place
from leaklab.model.units import counted, size
from leaklab.recording import records
from leaklab.recording.contents import latest

_MOST_NAMED = 3
_BASES = {
    "steps": "The peaks of {points} fit a curve",
    "graph": "The graph's buffers add up to a curve",
    "training": "Training steps, which need more than this code, give a curve",
}


class Reason(Enum):
    """Why a request was refused."""

    OTHER_PROCESSES = auto()
    GROWTH = auto()
    WHOLE_ARRAY = auto()
    OTHER_PHASE = auto()
    LARGE_INPUT = auto()
    LARGER_THAN_THE_DEVICE = auto()
    NO_ROOM_IN_ONE_PIECE = auto()
    LARGE_STEP = auto()


class RefusalAction(PlainAction):
    MAKE_THE_STEP_SMALLER = "Lower the batch size or the input's length, or turn on mixed precision."


@dataclass(frozen=True)
class Shrink:
    """Make the input smaller along one axis, to the size that would fit."""

    axis: Axis
    fit: Capacity
    how: Action

    def advice(self) -> str:
        what = "batch"
        if self.axis.position:
            what = f"length (axis {self.axis.position} of `{self.axis.name}`)"
        if self.fit.basis == "training":
            return f"A {what} of {self.fit.size:,} would fit, and probably a larger one too. {self.how.advice()}"
        return f"The largest {what} that would fit is about {self.fit.size:,}. {self.how.advice()}"


class Refusal:
    """An out-of-memory error, beside the steps that fitted. `growing` are the causes of growth in any memory."""

    def __init__(self, record: records.Exhaustion, evidence: Evidence, growing: list[Cause]) -> None:
        recording = evidence.recording
        self.record = record
        self.ended_the_program = False
        self.times = 1  # How many requests were refused in all.
        self.device_name = record.device
        self.memory = "gpu"
        if is_cpu(record.device):
            self.memory = "host"
        self.clock = _call_of(record, evidence)
        self.card = card_of(record.device, recording, until=record.t)
        device = next((device for device in latest(recording.devices) if device.id == record.device), None)
        self.limit: int | None = None
        if device:
            self.limit = neighbours.limit_of(device, self.card, recording)
            device = replace(device, limit=self.limit)
        self.device = device
        self._of_others = 0
        if self.card:
            self._of_others = neighbours.held_by_others(self.card, recording)

        earlier = [usage for usage in recording.usages if usage.device == record.device and usage.t <= record.t]
        self._like_steps = []
        if self.clock:
            self._like_steps = [each for each in earlier if (each.clock, each.phase) == (record.clock, record.phase)]
        self._training_steps = self._like_steps  # Another call that trains says nothing of this one.
        if record.phase != "train":
            self._training_steps = [usage for usage in earlier if usage.phase == "train"]
        self._own_inputs = self._earlier_inputs(evidence)
        self.axis = axis_of(record.shapes, self._own_inputs or self._inputs_of_a_step(evidence))
        self.follows_growth = not self._input_is_larger() and any(map(self._has_filled_it, growing))
        self.fit = None
        if device and self.axis and not self.follows_growth and not self._is_a_whole_array():
            self.fit = largest_fit.estimate(record, device, self.axis, self._like_steps, self._training_steps)

    @property
    def reason(self) -> Reason:
        """The first reason that applies."""
        record = self.record
        if self.held_by_others():
            return Reason.OTHER_PROCESSES
        if self.follows_growth:
            return Reason.GROWTH
        if self._is_a_whole_array():
            return Reason.WHOLE_ARRAY
        if record.steps and record.phase != "train" and (self._training_steps or record.phase in ("eval", "predict")):
            return Reason.OTHER_PHASE
        if record.steps and self._input_is_larger():
            return Reason.LARGE_INPUT
        if self.limit and (record.bytes or 0) > self.limit:
            return Reason.LARGER_THAN_THE_DEVICE
        if self._had_room() and not self.fit:
            return Reason.NO_ROOM_IN_ONE_PIECE
        return Reason.LARGE_STEP

    @property
    def in_use(self) -> int | None:
        """The most that was in use when the request came."""
        return self.record.peak or self.record.in_use

    def held_by_others(self) -> int:
        """Return what other processes hold of the card, or 0 if that is not why the request was refused."""
        if self.card and neighbours.are_in_the_way(self.record, self.device, self.card, self._of_others):
            return self._of_others
        return 0

    def largest_fit(self) -> LargestFit | None:
        if not (self.axis and self.fit):
            return None
        return LargestFit(self.axis.name, self.axis.position, self.fit.size, self.fit.basis)

    def shrink(self, how: Action) -> Action:
        """Return the action with the size that would fit, if that is known."""
        if self.axis and self.fit:
            return Shrink(self.axis, self.fit, how)
        return how

    def cause(self, kind: str, facts: RefusalFacts, action: Action) -> Cause:
        record = self.record
        site = next(iter(record.stack), record.op_site)
        cause = Cause(kind, site, None, facts, action, memory=self.memory, bytes=record.bytes)
        if facts.is_a_guess():
            cause.certainty = "possible"
        if self.clock:
            cause.holder = self.clock.name
        if self.fit and self.fit.basis != "training":  # What training steps give is only a floor.
            usual = max((usage.peak for usage in self._like_steps or self._training_steps), default=0)
            cause.bytes = round(self.fit.needed - usual)
        return cause

    def input_clause(self) -> str:
        """Return ``: `x` had shape [8, 900], where [8, 100] is usual``, to end a sentence with."""
        axis = self.axis
        if not axis:
            return ""
        clause = f": `{axis.name}` had shape {axis.shape}"
        if axis.usual in (None, axis.shape):
            return clause
        if not self._own_inputs:
            return f"{clause}, where {axis.usual} is a training step's"
        return f"{clause}, where {axis.usual} is usual"

    def _earlier_inputs(self, evidence: Evidence) -> list[records.Shapes]:
        """Return what the same call was given in steps that fitted."""
        if seen := [usage.shapes for usage in self._like_steps if usage.shapes]:
            return seen
        # Without statistics, as on a plain CPU or under a session, the clock still knows them.
        clock = self.clock or inputs.eager_step_around(self.record.stack, evidence)
        if clock is None:
            return []
        return clock.shapes

    def _inputs_of_a_step(self, evidence: Evidence) -> list[records.Shapes]:
        """Return what a training step is given, for work outside it to be set beside."""
        if self.record.phase == "train":
            return []
        if seen := [usage.shapes for usage in self._training_steps if usage.shapes]:
            return seen
        return next((clock.shapes for clock in evidence.timeline.clocks if clock.shapes), [])

    def _input_is_larger(self) -> bool:
        """Whether the input is larger than usual, and than any that the same call took."""
        axis = self.axis
        if not (axis and axis.usual and inputs.large_input({axis.name: axis.shape}, self._own_inputs)):
            return False
        return axis.size >= thresholds.REFUSED_INPUT_TIMES * axis.usual[axis.position]

    def _has_filled_it(self, cause: Cause) -> bool:
        if cause.memory != self.memory or not cause.bytes_per_step:
            return False
        return (cause.bytes or 0) > thresholds.GROWTH_FILLS_SHARE * (self.limit or thresholds.UNKNOWN_DEVICE_SIZE)

    def _is_a_whole_array(self) -> bool:
        return self.record.op == "_EagerConst"

    def _had_room(self) -> bool:
        if not (self.limit and self.record.bytes and self.in_use):
            return False
        return self.in_use + self.record.bytes < thresholds.HAD_ROOM_SHARE * self.limit


@dataclass(frozen=True)
class RefusalFacts(Facts):
    """What every kind says about a refusal. Each adds its own first sentence."""

    refusal: Refusal

    def why(self) -> str:
        raise NotImplementedError

    def is_a_guess(self) -> bool:
        """Whether the reason was only inferred. The request itself is always measured."""
        return False

    def summary(self) -> str:
        return f"{self.why()} {self._request()}"

    def details(self) -> list[str]:
        refusal = self.refusal
        sentences = []
        if refusal.fit and refusal.axis:
            sentences.append(_curve(refusal.fit, refusal.axis))
        if contents := _contents(refusal.record):
            sentences.append(contents)
        if callers := refusal.record.stack[1 : 1 + _MOST_NAMED]:
            sentences.append(f"It was called from {places(callers)}.")
        if refusal.in_use and refusal.limit:
            sentences.append(f"{size(refusal.in_use)} of {size(refusal.limit)} was in use by then.")
        return sentences

    def data(self) -> Json:
        refusal = self.refusal
        record = refusal.record
        data: Json = {
            "device": refusal.device_name,
            "op": record.op,
            "requested_bytes": record.bytes,
            "in_use_bytes": refusal.in_use,
            "limit_bytes": refusal.limit,
            "refusals": refusal.times,
            "largest_fit": None,
        }
        if axis := refusal.axis:
            data.update(argument=axis.name, shape=axis.shape, usual_shape=axis.usual, axes=[axis.position])
        if refusal.fit:
            data["largest_fit"] = refusal.fit.size
        return data

    def _request(self) -> str:
        record = self.refusal.record
        text = "TensorFlow"
        if record.op:
            text = f"Op `{record.op}`"
        if record.op_site and record.op_site not in record.stack[:1]:
            text += f" ({place(*record.op_site)})"
        if record.bytes:
            text += f" was refused {size(record.bytes)}"
        else:
            text += " was refused more memory"
        if record.shape is not None:
            text += f" for shape {record.shape}"
        return f"{text}."


def worst(evidence: Evidence, ending: Ending, growing: list[Cause]) -> Refusal | None:
    """Return the refusal that ended the program, or else the first."""
    errors = sorted(latest(evidence.recording.exhaustions), key=lambda error: error.number)
    if not errors:
        return None
    if ending.how == "exception" and errors[-1].error in (ending.detail or ""):
        refusal = Refusal(errors[-1], evidence, growing)
        refusal.ended_the_program = True
    else:
        refusal = Refusal(errors[0], evidence, growing)
    refusal.times = errors[-1].number
    return refusal


def _call_of(record: records.Exhaustion, evidence: Evidence) -> records.Clock | None:
    """Return the clock of the step that failed. Eager code is given the latest tape's, which may be another loop's."""
    clock = evidence.clocks.get(record.clock)
    if clock and clock.kind == "gradient" and not inputs.is_inside_the_step(record.stack, clock, evidence.code):
        return None
    return clock


def _curve(fit: Capacity, axis: Axis) -> str:
    basis = _BASES[fit.basis].format(points=counted(fit.points, "input size"))
    return (
        f"{basis}: {size(fit.bytes_for_each * fit.size)} beyond what stays between steps at {fit.size:,}, "
        f"and {size(fit.needed)} in all at {axis.size:,}. That is an estimate."
    )


def _contents(record: records.Exhaustion) -> str:
    """Say what the device held."""
    sentences = []
    if record.tensors:
        tensors = [f"{tensor.dtype}{tensor.shape} {size(tensor.bytes)}" for tensor in record.tensors[:_MOST_NAMED]]
        sentences.append(f"The largest live tensors: {', '.join(tensors)}.")
    innermost = [holder for holder in record.holders if not _lies_mostly_in_one_part(holder, record.holders)]
    if innermost:
        largest = sorted(innermost, key=lambda holder: -holder.bytes)[:_MOST_NAMED]
        sentences.append(f"Held by {', '.join(f'`{holder.path}` {size(holder.bytes)}' for holder in largest)}.")
    if record.variables:
        sentences.append(f"Variables take {size(record.variables)}.")
    return " ".join(sentences)


def _lies_mostly_in_one_part(holder: records.DeviceHolder, holders: list[records.DeviceHolder]) -> bool:
    parts = [part for part in holders if part.parent == holder.path]
    return any(part.bytes > thresholds.INNER_HOLDERS_SHARE * holder.bytes for part in parts)
