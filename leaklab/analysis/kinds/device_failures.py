"""A request that a device refused: why, on which line, and what would fit."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu import largest_fit as capacity
from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Finding, Json, Result, place
from leaklab.model.units import GB, counted, size
from leaklab.recording.lines import Record

_LARGER_INPUT = 1.2
_PHASES = {"eval": "Evaluation", "predict": "Prediction"}
_BASES = {
    "steps": "The peaks of {points} fit a curve",
    "graph": "The graph's buffers add up to a curve",
    "training": "Training steps, which need more than this code, give a curve",
}


@dataclass
class Failure:
    finding: Finding
    headline: str
    follows_growth: bool
    sites: list[list]
    device: str
    largest_fit: Json | None

    def repeats(self, other: Finding) -> bool:
        spike = other.kind in ("phase-spike", "outlier-input") and other.memory == self.finding.memory
        return spike and [other.file, other.line] in self.sites


def worst(evidence: Evidence, result: Result) -> Failure | None:
    """The one that ended the program, or else the first."""
    records = sorted(evidence.recording.latest("exhaustion").values(), key=lambda record: record["number"])
    if not records:
        return None
    ending, last = result.ending, records[-1]
    raised = ending.how == "exception" and last["error"] in (ending.detail or "")
    return _Case(last if raised else records[0], evidence, result).failure(raised, last["number"])


def card_of(device: str, evidence: Evidence, until: float = float("inf")) -> Record | None:
    cards = [card for card in evidence.recording.all("card") if device in card["devices"] and card["t"] <= until]
    return cards[-1] if cards else None


def named(processes: list[Record]) -> str:
    return ", ".join(
        f"{each['name'] or 'a process'} (pid {each['pid']}{', ' + size(each['bytes']) if each['bytes'] else ''})"
        for each in processes[:3]
    )


class _Case:
    def __init__(self, record: Record, evidence: Evidence, result: Result) -> None:
        self.record, self.evidence, self.name = record, evidence, record["device"]
        self.memory = "host" if self.name.startswith("CPU") else "gpu"
        self.device = evidence.recording.latest("device").get(self.name)
        self.limit = self.device["limit"] if self.device else None
        usage = [each for each in evidence.recording.all("usage") if each["device"] == self.name]
        usage = [each for each in usage if each["t"] <= record["t"]]
        self.training = [each for each in usage if each["phase"] == "train"]
        self.own = [each for each in usage if (each["clock"], each["phase"]) == (record["clock"], record["phase"])]
        # Without statistics, as on a plain CPU or under a session, the clocks still know the usual shapes.
        clocks = [evidence.clocks.get(str(record["clock"])) or {}, *evidence.timeline.clocks]
        seen = [each["shapes"] for each in self.own or self.training if each["shapes"]]
        seen = seen or next((clock["shapes"] for clock in clocks if clock.get("shapes")), [])
        self.axis = axis = capacity.axis_of(record["shapes"], seen)
        self.larger = bool(axis and axis.usual and axis.size >= _LARGER_INPUT * axis.usual[axis.position])
        growing = [f for f in result.findings if f.memory == self.memory and f.bytes_per_step]
        self.follows_growth = not self.larger and any((f.bytes or 0) > (self.limit or GB) / 4 for f in growing)
        self.fit = None
        if self.device and axis and not self.follows_growth and record["op"] != "_EagerConst":
            self.fit = capacity.estimate(record, self.device, axis, self.own, self.training)

    def failure(self, raised: bool, count: int) -> Failure:
        record = self.record
        kind, summary, fix = self._cause()
        clock = self.evidence.clocks.get(str(record["clock"]))
        site = next(iter(record["stack"]), None) or record["op_site"]
        finding = finding_at(
            site,
            kind,
            f"{summary} {self._request()}",
            fix,
            clock["name"] if clock else None,
            self._curve(),
            self._live(),
            f"It was called from {', '.join(place(*each) for each in record['stack'][1:4])}."
            if record["stack"][1:]
            else "",
            self._pool(),
        )
        usual = max((each["peak"] for each in self.own or self.training), default=0)
        tight = self.fit and self.fit.basis != "training"
        finding.bytes = round(self.fit.needed - usual) if self.fit and tight else record["bytes"]
        finding.memory = self.memory
        when = f"after step {record['steps']:,}" if record["steps"] else "before the first step ended"
        fate = "which ended the program" if raised else "which the program caught"
        times = f" That happened {counted(count, 'time')}." if count > 1 else ""
        where = f"{self.name} (host RAM)" if self.memory == "host" else self.name
        headline = f"Out of memory: {where} ran out {when}, with {record['error']}, {fate}.{times}"
        axis, fit = self.axis, self.fit
        fits = (
            {"input": axis.name, "axis": axis.position, "size": fit.size, "basis": fit.basis} if axis and fit else None
        )
        return Failure(finding, headline, self.follows_growth, record["stack"], self.name, fits)

    def _cause(self) -> tuple[str, str, str]:
        record, request = self.record, self.record["bytes"] or 0
        if neighbours := self._neighbours():
            fix = "End the other process, or give each its own GPU with CUDA_VISIBLE_DEVICES."
            return "device-shared", neighbours, fix
        if self.follows_growth:
            return (
                "device-full",
                f"The growth has filled {self.name}.",
                "End the growth; a smaller batch only delays this.",
            )
        if record["op"] == "_EagerConst":
            fix = 'Feed the array in batches, or build its Dataset under `with tf.device("CPU"):`.'
            return "oversized-request", f"A whole array is copied to {self.name} as one tensor.", fix
        if record["steps"] and record["phase"] != "train" and (self.training or record["phase"] in _PHASES):
            phase = _PHASES.get(record["phase"], "Work outside the training step")
            return "phase-spike", f"{phase} does not fit{self._input()}.", self._shrink("Do it in smaller batches.")
        if record["steps"] and self.larger:
            fix = self._shrink("Cut or split larger inputs, or filter them out.")
            return "outlier-input", f"One input does not fit{self._input()}.", fix
        smaller = self._shrink("Lower the batch size or the input's length, or turn on mixed precision.")
        if self.limit and request > self.limit:
            return "oversized-request", f"One request is larger than all of {self.name}{self._input()}.", smaller
        taken = record["peak"] or record["in_use"]
        if self.limit and request and taken and taken + request < 0.65 * self.limit and not self.fit:
            fix = (
                "Use fewer distinct shapes. On a GPU, set TF_GPU_ALLOCATOR=cuda_malloc_async or turn memory growth off."
            )
            return "fragmentation", f"{size(self.limit - taken)} was free, but evidently not in one piece.", fix
        return "device-full", f"A step does not fit{self._input()}.", smaller

    def _neighbours(self) -> str:
        card = card_of(self.name, self.evidence, self.record["t"])
        if not card or not (card["own"] or self.limit) or (self.record["bytes"] or 0) > card["total"]:
            return ""
        # Where the driver does not say which part is this process's, that is at most the limit and CUDA's context.
        others = card["used"] - (card["own"] or (self.limit or 0) + GB)
        if others < card["total"] / 4:
            return ""
        who = f": {named(card['others'])}" if card["others"] else ""
        return f"Other processes hold {size(others)} of the card's {size(card['total'])}{who}."

    def _input(self) -> str:
        if not self.axis:
            return ""
        beside = "is usual" if self.own or not self.training else "is a training step's"
        usual = f", where {self.axis.usual} {beside}" if self.axis.usual not in (None, self.axis.shape) else ""
        return f": `{self.axis.name}` had shape {self.axis.shape}{usual}"

    def _request(self) -> str:
        record = self.record
        who = f"Op `{record['op']}`" if record["op"] else "TensorFlow"
        elsewhere = record["op_site"] and record["op_site"] not in record["stack"][:1]
        amount = size(record["bytes"]) if record["bytes"] else "more memory"
        shape = f" for shape {record['shape']}" if record["shape"] is not None else ""
        made_at = f" ({place(*record['op_site'])})" if elsewhere else ""
        return f"{who}{made_at} was refused {amount}{shape}."

    def _shrink(self, how: str) -> str:
        if not (self.fit and self.axis):
            return how
        what = "batch" if self.axis.position == 0 else f"length (axis {self.axis.position} of `{self.axis.name}`)"
        if self.fit.basis == "training":
            return f"A {what} of {self.fit.size:,} would fit, and probably a larger one too. {how}"
        return f"The largest {what} that would fit is about {self.fit.size:,}. {how}"

    def _curve(self) -> str:
        if not (self.fit and self.axis):
            return ""
        basis = _BASES[self.fit.basis].format(points=counted(self.fit.points, "input size"))
        return (
            f"{basis}: {size(self.fit.bytes_for_each * self.fit.size)} beyond what stays between steps at"
            f" {self.fit.size:,}, and {size(self.fit.needed)} in all at {self.axis.size:,}. That is an estimate."
        )

    def _live(self) -> str:
        record = self.record
        tensors = [f"{each['dtype']}{each['shape']} {size(each['bytes'])}" for each in record.get("tensors", [])[:3]]
        holders = record.get("holders", [])
        # An object is named only if no part of it accounts for most of its bytes.
        innermost = [
            each
            for each in holders
            if not any(part["parent"] == each["path"] and part["bytes"] > 0.7 * each["bytes"] for part in holders)
        ]
        held = [f"`{each['path']}` {size(each['bytes'])}" for each in sorted(innermost, key=lambda h: -h["bytes"])[:3]]
        sentences = [
            tensors and f"The largest live tensors: {', '.join(tensors)}.",
            held and f"Held by {', '.join(held)}.",
            record.get("variables") and f"Variables take {size(record['variables'])}.",
        ]
        return " ".join(sentence for sentence in sentences if sentence)

    def _pool(self) -> str:
        taken = self.record["peak"] or self.record["in_use"]
        return f"{size(taken)} of {size(self.limit)} was in use by then." if taken and self.limit else ""
