"""Dropped objects that refer to each other, and that the collector does not reach in time."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.kind import Kind
from leaklab.analysis.series.curve import Series
from leaklab.analysis.symptoms import unclaimed
from leaklab.analysis.symptoms.collections import LargeCollection
from leaklab.analysis.symptoms.unclaimed import UnclaimedGrowth
from leaklab.analysis.symptoms.window_lines import BlamedLine
from leaklab.model.units import counted
from leaklab.recording import records


@dataclass(frozen=True)
class OwnCycles(Facts):
    """Instances of one of the user's classes."""

    class_name: str
    count: float
    back_reference: str | None  # Such as `Node.parent`.
    any_was_collected: bool

    def summary(self) -> str:
        objects = counted(self.count, f"dropped {self.class_name} object")
        return f"About {objects} are in cycles, and wait for the garbage collector."

    def details(self) -> list[str]:
        sentences = []
        if self.back_reference:
            sentences.append(f"{self.back_reference} refers back to it.")
        if not self.any_was_collected:
            sentences.append("No full collection freed anything during the steps.")
        return sentences


@dataclass(frozen=True)
class OtherCycles(Facts):
    """Garbage that a collection freed, and whose class is not known."""

    line: BlamedLine | None

    def summary(self) -> str:
        return "Dropped objects wait for the garbage collector, since they refer to each other."

    def details(self) -> list[str]:
        return unclaimed.sentences_on(self.line)


@dataclass(frozen=True)
class UseAWeakReference:
    back_reference: str | None

    def advice(self) -> str:
        reference = self.back_reference or "the reference back to it"
        return f"Break the cycle: make {reference} a weakref, or call gc.collect() now and then."


class CycleAction(PlainAction):
    BREAK_OR_COLLECT = "Break the cycle, or call gc.collect() now and then."


class GcCycle(Kind):
    name = "gc-cycle"

    def claims(self) -> list[Claim]:
        searches = self._searches()
        latest_by_class = {cycle.type: cycle for _, found in searches for cycle in found}
        return [self._claim(cycle, searches) for cycle in latest_by_class.values()]

    def explain_unclaimed(self, growth: UnclaimedGrowth) -> Claim | None:
        release = self.evidence.garbage_release()
        if release is None or release.bytes <= thresholds.GARBAGE_SHARE * growth.held.last:
            return None
        cause = Cause(self.name, growth.site, None, OtherCycles(growth.line), CycleAction.BREAK_OR_COLLECT)
        return Claim(cause=cause, owner="garbage", held=growth.held, release=release)

    def explain_collection(self, collection: LargeCollection) -> Cause | None:
        cycles = [cycle for _, found in self._searches() for cycle in found]
        largest = max(cycles, key=lambda cycle: cycle.bytes, default=None)
        if largest is None or collection.freed < thresholds.USUAL_GARBAGE:
            return None
        if largest.bytes <= thresholds.OWN_CYCLES_SHARE * collection.freed:
            return None
        return self._cause(largest, collection.freed)

    def _searches(self) -> list[tuple[int, list[records.Garbage]]]:
        """Return what each search for garbage found, with its step.

        When a program has ended, all that its functions held in cycles is garbage, so earlier searches count more.
        """
        searches = [(step, census.garbage) for step, census in self.evidence.censuses if census.garbage is not None]
        during = [(step, found) for step, found in searches if step < self.evidence.timeline.steps]
        if len(during) >= 2 or any(found for _, found in during):
            return during
        return searches

    def _claim(self, cycle: records.Garbage, searches: list[tuple[int, list[records.Garbage]]]) -> Claim:
        readings = [(0, 0)]
        for step, found in searches:
            readings.append((step, sum(other.bytes for other in found if other.type == cycle.type)))
        held = Series(readings).continued(self.evidence.end)
        return Claim(
            cause=self._cause(cycle, max(held.last, cycle.bytes)),
            owner="garbage",
            held=held,
            basis=Basis.METERED,
            release=self.evidence.garbage_release(),
        )

    def _cause(self, cycle: records.Garbage, held: float) -> Cause:
        code = self.evidence.code
        site = None
        back_reference = None
        if cycle.through:
            class_name, attribute = cycle.through[0]
            site = code.assignment(class_name, attribute, cycle.site)
            back_reference = f"{class_name}.{attribute}"
        site = site or code.class_line(cycle.type, cycle.site) or cycle.site
        count = cycle.count * held / max(cycle.bytes, 1)
        facts = OwnCycles(cycle.type, count, back_reference, bool(self.evidence.recording.collections))
        return Cause(self.name, site, cycle.type, facts, UseAWeakReference(back_reference))
