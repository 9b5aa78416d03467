"""Whether an input is out of the ordinary. It is compared only with earlier inputs of the same call."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.source import Code
from leaklab.model.result import Json
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import latest


@dataclass(frozen=True)
class LargeInput:
    """An argument that was larger than any that its call had taken before."""

    name: str
    shape: list[int]
    usual: list[int]

    @property
    def is_far_larger(self) -> bool:
        return math.prod(self.shape) >= thresholds.SPIKE_INPUT_TIMES * math.prod(self.usual)

    def phrase(self) -> str:
        return f"`{self.name}` had shape {self.shape}, where {self.usual} is usual"

    def data(self) -> Json:
        pairs = enumerate(zip(self.shape, self.usual, strict=False))
        axes = [axis for axis, (length, usual) in pairs if length > usual]
        return {"argument": self.name, "shape": self.shape, "usual_shape": self.usual, "axes": axes}


def largest_first(shapes: records.Shapes) -> list[tuple[str, list[int]]]:
    return sorted(shapes.items(), key=lambda item: -math.prod(item[1]))


def seen_before(shapes: records.Shapes, seen: list[records.Shapes]) -> list[records.Shapes]:
    """Return what a call was given before it first got `shapes`. A clock lists its inputs in the order of arrival."""
    return list(itertools.takewhile(lambda known: known != shapes, seen))


def large_input(shapes: records.Shapes, earlier: list[records.Shapes]) -> LargeInput | None:
    """Return the largest argument that exceeds all its `earlier` ones. One that does so by far comes first."""
    found = []
    for name, shape in largest_first(shapes):
        others = sorted((known[name] for known in earlier if name in known), key=math.prod)
        if others and math.prod(shape) > math.prod(others[-1]):
            # Each shape is listed once, so of two the smaller may be a trial call or an epoch's last batch.
            found.append(LargeInput(name, shape, others[len(others) // 2]))
    return max(found, key=lambda large: large.is_far_larger, default=None)


def is_inside_the_step(stack: list[Site], clock: records.Clock, code: Code) -> bool:
    """Whether eager code belongs to a clock's step: it runs within the function and the loop of the clock's line."""
    function = code.function_around(clock.site)
    loop = code.loop_around(clock.site)
    for site in stack:
        if clock.site and site.file != clock.site.file:
            continue
        is_in_the_loop = loop is None or loop.lineno <= site.line <= (loop.end_lineno or 0)
        if is_in_the_loop and code.function_around(site) is function:
            return True
    return False


def call_of(surge: records.Surge, evidence: Evidence) -> records.Clock | None:
    """Return the clock of the call that a surge was in, or else that of the eager step that it was part of."""
    if surge.clock is not None:
        return evidence.clocks.get(surge.clock)
    if evidence.timeline.step_at(surge.start) == 0:
        return None
    return eager_step_around(surge.stack, evidence)


def eager_step_around(stack: list[Site], evidence: Evidence) -> records.Clock | None:
    """Return the clock that knows the earlier inputs of some eager code."""
    clocks = [clock for clock in latest(evidence.recording.clocks) if clock.shapes]
    around = [clock for clock in clocks if is_inside_the_step(stack, clock, evidence.code)]
    # A function's inputs are named by its parameters, and those of eager code by the variables around it.
    return max(around, key=lambda clock: (clock.kind not in ("function", "session"), clock.rank), default=None)
