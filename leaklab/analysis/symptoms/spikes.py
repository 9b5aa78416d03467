"""Memory that one phase or one input needs, and gives back."""

from __future__ import annotations

import itertools
import statistics
from dataclasses import dataclass

import numpy as np

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, Cause, Facts, places
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu.axes import counterpart
from leaklab.analysis.series.timeline import Point
from leaklab.analysis.symptoms import inputs
from leaklab.analysis.symptoms.inputs import LargeInput
from leaklab.analysis.symptoms.resident import kept_while_filling
from leaklab.model.result import Ending, Json
from leaklab.model.site import Site
from leaklab.model.units import MB, counted, size
from leaklab.recording import records
from leaklab.recording.contents import latest

_MOST_STEPS_NAMED = 6
_MOST_CALLERS = 3
_MOST_SHAPES = 2


@dataclass(frozen=True)
class Spike:
    """The surges at one line that need far more than a usual step."""

    surge: records.Surge  # The largest.
    step: int  # That one's.
    excess: float  # What that one needed beyond a usual step.
    steps: list[int]  # Those of all.
    clock: records.Clock | None  # Of the call that it was in.
    killed_the_job: bool
    calls_before: int  # How often its call had returned before the first of these surges.
    is_regular: bool  # From the first on, most calls surged, and on like inputs.
    large_input: LargeInput | None
    working_set: float
    shapes_of_a_step: records.Shapes  # Only those that stand for an input of the surge, and differ from it.
    unsized_shuffles: list[Site]
    variable_bytes: int  # The weights and the optimizer's state. 0 if they were not seen.

    @property
    def killed_before_a_step(self) -> bool:
        return self.killed_the_job and self.step == 0

    def cause(self, kind: str, facts: Facts, action: Action) -> Cause:
        holder = None
        if self.clock:
            holder = self.clock.name
        return Cause(kind, self.surge.site, holder, facts, action)

    def details(self) -> list[str]:
        sentences = [self._when()]
        if self.surge.shapes and not self.large_input:
            text = f"It had {_largest_shapes(self.surge.shapes)}"
            if self.shapes_of_a_step:
                text += f", where a step has {_largest_shapes(self.shapes_of_a_step)}"
            sentences.append(f"{text}.")
        if self.killed_before_a_step and self.unsized_shuffles:
            where = places(self.unsized_shuffles)
            sentences.append(
                f"The shuffle at {where} also fills in the first step, and its size could not be measured."
            )
        if self.step == 0 and self.clock and self.clock.phase == "train" and self.variable_bytes:
            sentences.append(
                f"It began at {size(self.surge.base)}. The variables, with the optimizer's, take "
                f"{size(self.variable_bytes)} whatever the batch size."
            )
        if callers := self.surge.stack[1 : 1 + _MOST_CALLERS]:
            sentences.append(f"It was called from {places(callers)}.")
        if self.working_set > MB:
            sentences.append(f"A usual step needs {size(self.working_set)} beyond what stays between steps.")
        return sentences

    def data(self) -> Json:
        data: Json = {"steps": sorted(set(self.steps))}
        if self.large_input:
            data.update(self.large_input.data())
        return data

    def _when(self) -> str:
        times = counted(len(self.steps), "time")
        if len(self.steps) == 1:
            times = "once"
        steps = sorted(set(self.steps))[:_MOST_STEPS_NAMED]
        if steps == [0]:
            return f"It was seen {times}, before the first step ended."
        if len(steps) == 1:
            return f"It was seen {times}, near step {steps[0]:,}."
        return f"It was seen {times}, near steps {', '.join(f'{step:,}' for step in steps)}."


@dataclass(frozen=True)
class UnplacedPeak:
    """A peak that no surge caught: it came and went between two looks, or the job was seen from outside."""

    point: Point
    excess: float
    surge: records.Surge | None = None  # From outside: what py-spy saw on the way up.


@dataclass(frozen=True)
class _LargeSurge:
    surge: records.Surge
    step: int
    excess: float


def working_set(evidence: Evidence) -> float:
    """Return what a usual step needs beyond the memory that is in use between steps."""
    between = evidence.series(lambda point: point.live)
    running = [point for point in evidence.timeline.points if evidence.first < point.step <= evidence.end]
    # A thinned sample has the peak of very many steps, which is no usual one's.
    single = [point for point in running if point.sample.merged == 1]
    highs: dict[int, float] = {}
    for point in single or running:
        resident = point.peak - point.rss
        live = max(point.busy, point.live) - between.at(point.step)
        highs[point.step] = max(highs.get(point.step, 0), resident, live)
    if not highs:
        return 0.0
    return float(np.percentile(list(highs.values()), thresholds.USUAL_STEP_PERCENTILE))


def fatal_surge(evidence: Evidence, ending: Ending) -> records.Surge | None:
    """Return the rise in the middle of which the job died."""
    last = _last_surge(evidence)
    has_died = ending.how in ("signal", "lost") or "MemoryError" in (ending.detail or "")
    if last is None or not has_died or last.top - last.base < thresholds.LEAST_SPIKE:
        return None
    is_in_the_last_step = evidence.timeline.step_at(last.start) == evidence.timeline.steps
    if last.open or is_in_the_last_step or surge_in_unfinished_call(evidence) is last:
        return last
    return None


def surge_in_unfinished_call(evidence: Evidence) -> records.Surge | None:
    """Return the rise of a run without steps, if it lies inside a call into TensorFlow that has not returned."""
    timeline = evidence.timeline
    last = _last_surge(evidence)
    if timeline.clocks or last is None or last.clock is None:
        return None
    calls_before = timeline.point_at(last.start).sample.clocks.get(last.clock, 0)
    if timeline.counts.get(last.clock, 0) > calls_before:
        return None
    return last


def _last_surge(evidence: Evidence) -> records.Surge | None:
    return max(latest(evidence.recording.surges), key=lambda surge: surge.t, default=None)


def find(evidence: Evidence, ending: Ending) -> list[Spike] | list[UnplacedPeak]:
    """Return a spike for each line that had one, or else the largest peak that no line can be given for."""
    if evidence.recording.is_from_outside:
        return _peak_from_outside(evidence)
    fatal = fatal_surge(evidence, ending)
    usual = 0.0
    if evidence.timeline.clocks:
        # With hardly a step to compare with, a rise that ends well is simply what the program needs.
        if evidence.timeline.steps < thresholds.FEWEST_STEPS_FOR_A_SPIKE and fatal is None:
            return []
        usual = working_set(evidence)
    by_line: dict[Site | None, list[_LargeSurge]] = {}
    for large in _large_surges(evidence, usual, fatal):
        by_line.setdefault(large.surge.site, []).append(large)
    spikes = [_spike(surges, evidence, usual, fatal) for surges in by_line.values()]
    return spikes or _peak_between_looks(evidence, usual)


def _large_surges(evidence: Evidence, usual: float, fatal: records.Surge | None) -> list[_LargeSurge]:
    timeline = evidence.timeline
    early = kept_while_filling(evidence)
    found = []
    for surge in latest(evidence.recording.surges):
        before = timeline.point_at(surge.start - thresholds.SECONDS_BEFORE_A_SURGE)
        step = 0
        if timeline.clocks:
            step = before.step
        need: float = surge.top - surge.base
        if surge is not fatal:  # What stays afterwards is growth.
            need -= max(_live_and_resident(_point_after(surge, evidence)) - _live_and_resident(before), 0)
            if early and not step:
                need -= early.bytes
            else:
                need -= _never_in_use_at_once(before, _point_after(surge, evidence), evidence)
        if need - usual >= _least_excess(before) and need > thresholds.SPIKE_TIMES_THE_USUAL * usual:
            found.append(_LargeSurge(surge, step, need - usual))
    return found


def _never_in_use_at_once(before: Point, after: Point, evidence: Evidence) -> float:
    """Return the free memory that piled up during a slow rise, beyond what its peak can have left behind."""
    during = [point for point in evidence.timeline.points if before.t <= point.t <= after.t]
    during = [point for point in during if point.knows_malloc and not point.sample.stale]
    if len(during) < thresholds.FEWEST_POINTS_WHILE_FILLING:
        return 0.0
    seen = max(max(point.live, point.sample.busy) for point in during) - during[-1].live
    between_two_samples = max(later.peak - earlier.rss for earlier, later in itertools.pairwise(during))
    return max(during[-1].free - during[0].free - seen - between_two_samples, 0)


def _live_and_resident(point: Point) -> int:
    """Return the live bytes without those that cannot be resident yet.

    An array is live as soon as it is allocated, and makes its surge only afterwards, as it is written.
    """
    if point.sample.anon is None:
        return point.live
    return min(point.live, point.anon)


def _point_after(surge: records.Surge, evidence: Evidence) -> Point:
    later = (point for point in evidence.points if point.t >= surge.t - thresholds.SECONDS_TO_NOTICE_A_SURGES_END)
    return next(later, evidence.timeline.points[-1])


def _least_excess(point: Point) -> float:
    return max(thresholds.LEAST_SPIKE, thresholds.SPIKE_SHARE_OF_RESIDENT * point.rss)


def _spike(surges: list[_LargeSurge], evidence: Evidence, usual: float, fatal: records.Surge | None) -> Spike:
    top = max(surges, key=lambda large: large.excess)
    call = inputs.call_of(top.surge, evidence)
    calls = [_calls_by(large.surge.start, call, evidence) for large in surges]
    are_many = len(surges) >= max(thresholds.FEWEST_SURGES_OF_A_STAGE, thresholds.STAGE_SURGE_SHARE * np.ptp(calls))
    is_regular = call is not None and are_many and all(large.surge.shapes == top.surge.shapes for large in surges)
    large_input = None
    if call and not is_regular:
        large_input = _large_input(top.surge, [large.surge for large in surges], call)
    return Spike(
        surge=top.surge,
        step=top.step,
        excess=top.excess,
        steps=[large.step for large in surges],
        clock=evidence.clocks.get(top.surge.clock),
        killed_the_job=top.surge is fatal,
        calls_before=int(min(calls)),
        is_regular=is_regular,
        large_input=large_input,
        working_set=usual,
        shapes_of_a_step=_shapes_of_a_step(top.surge.shapes, evidence),
        unsized_shuffles=_unsized_shuffles(evidence),
        variable_bytes=_variable_bytes(evidence),
    )


def _variable_bytes(evidence: Evidence) -> int:
    in_graphs = sum(sign.variable_bytes or 0 for sign in evidence.recording.buildings)
    return in_graphs or round(sum(group.bytes.last for group in evidence.groups("variables")))


def _calls_by(t: float, call: records.Clock | None, evidence: Evidence) -> float:
    """Return about how often a call had returned by a time."""
    if call is None:
        return 0.0
    points = evidence.timeline.points
    counts = np.maximum.accumulate([point.sample.clocks.get(call.id, 0) for point in points])
    return float(np.interp(t, [point.t for point in points], counts))


def _large_input(top: records.Surge, surges: list[records.Surge], call: records.Clock) -> LargeInput | None:
    """Compare the largest surge's input with those that the call took without a surge, before the last one."""
    surged = [surge.shapes for surge in surges]
    before = max((inputs.seen_before(shapes, call.shapes) for shapes in surged), key=len)
    return inputs.large_input(top.shapes, [shapes for shapes in before if shapes not in surged])


def _shapes_of_a_step(shapes: records.Shapes, evidence: Evidence) -> records.Shapes:
    step = next((clock.shapes[0] for clock in evidence.timeline.clocks if clock.shapes), {})
    differing = {name: shape for name, shape in shapes.items() if shape not in step.values()}
    counterparts = [counterpart(name, shape, step) for name, shape in differing.items()]
    return {name: shape for name, shape in step.items() if shape in counterparts and shapes.get(name) != shape}


def _unsized_shuffles(evidence: Evidence) -> list[Site]:
    stages = [stage for pipeline in evidence.recording.pipelines if not pipeline.measured for stage in pipeline.stages]
    sites = [stage.site for stage in stages if stage.op == "shuffle" and stage.site and stage.element_bytes is None]
    return list(dict.fromkeys(sites))


def _largest_shapes(shapes: records.Shapes) -> str:
    largest = inputs.largest_first(shapes)[:_MOST_SHAPES]
    return " and ".join(f"`{name}` of shape {shape}" for name, shape in largest)


def _peak_between_looks(evidence: Evidence, usual: float) -> list[UnplacedPeak]:
    """Return a peak that only the kernel's own mark caught."""
    points = [point for point in evidence.timeline.points if point.step >= evidence.first]
    surges = latest(evidence.recording.surges)
    peaks = []
    for before, point in itertools.pairwise(points):
        if not any(surge.start <= point.t and surge.t >= before.t for surge in surges):
            peaks.append(UnplacedPeak(point, point.peak - max(before.rss, point.rss) - usual))
    top = max(peaks, key=lambda peak: peak.excess, default=None)
    if top is None or top.excess < max(_least_excess(top.point), (thresholds.SPIKE_TIMES_THE_USUAL - 1) * usual):
        return []
    return [top]


def _peak_from_outside(evidence: Evidence) -> list[UnplacedPeak]:
    """Return the highest peak of each line that py-spy saw, and the highest of all even if it has no line."""
    points = evidence.timeline.points
    if len(points) < thresholds.FEWEST_POINTS:
        return []
    usual = statistics.median(point.peak for point in points)
    least = max(thresholds.LEAST_SPIKE, thresholds.SPIKE_SHARE_FROM_OUTSIDE * usual)
    lowest_from = np.minimum.accumulate([point.rss for point in reversed(points)])[::-1]
    surges = latest(evidence.recording.surges)
    by_line: dict[Site | None, UnplacedPeak] = {}
    surge: records.Surge | None = None
    is_high = False
    for before, point, lowest in zip([points[0], *points], points, lowest_from, strict=False):
        excess = point.peak - max(usual, int(lowest))
        was_high, is_high = is_high, excess >= least
        if not is_high:
            continue
        if not was_high:
            surge = None
        since = before.t - thresholds.SECONDS_A_LOOK_LAGS
        on_the_way = [found for found in surges if since < found.t and found.start <= point.t]
        if on_the_way:
            surge = max(on_the_way, key=lambda found: found.top)
        line = getattr(surge, "site", None)
        if line not in by_line or excess > by_line[line].excess:
            by_line[line] = UnplacedPeak(point, excess, surge)
    highest = max((peak.excess for peak in by_line.values()), default=0)
    return [peak for peak in by_line.values() if peak.surge or peak.excess == highest]
