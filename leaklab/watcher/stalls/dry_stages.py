"""Finds a stage of a pipeline that works and lets nothing through, and tells whether that is for ever."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from leaklab.recording.records import StarvedFilter
from leaklab.watcher.tensorflow.dropping_stages import Throughput

# A stage is dry if it has dropped so many elements in a row, and so many times its usual number.
_LEAST_DROPPED = 1000
_TIMES_THE_USUAL_DROPPED = 20
_LEAST_PASSED = 100  # The usual number is worked out as if at least so many had passed.

# One pass over repeated data would prove that nothing is to come, were there no shuffles and no random filters.
_PASSES_THAT_PROVE = 5

# In multiples of the patience.
_SHORTEST_SPELL = 0.4
_SHORTEST_UNPROVED_SPELL = 1.0  # The proof mostly comes sooner, and one report is then enough.
_LONGEST_SPELL_WITH_NO_KNOWN_END = 10


@dataclass
class _Spell:
    """A time in which a stage has given out nothing."""

    began: float
    first: Throughput
    latest: Throughput
    last_passes: tuple[int, ...]
    passes_begun: int = 0

    def goes_on_with(self, counts: Throughput) -> bool:
        is_the_same_iterator = counts.taken >= self.latest.taken
        return is_the_same_iterator and (counts.passed, counts.held_up) == (self.first.passed, self.first.held_up)

    def add(self, counts: Throughput) -> None:
        self.latest = counts
        if counts.passes and set(counts.passes).isdisjoint(self.last_passes):
            self.passes_begun += 1
            self.last_passes = counts.passes

    @property
    def has_dropped_too_many(self) -> bool:
        usual = 0.0
        if self.first.passed:
            usual = self.first.taken / max(self.first.passed, _LEAST_PASSED)
        most = max(_LEAST_DROPPED * self.first.joined, _TIMES_THE_USUAL_DROPPED * usual)
        return self.latest.taken - self.first.taken > most

    @property
    def is_proved(self) -> bool:
        return self.passes_begun >= _PASSES_THAT_PROVE


class DryStages:
    """Is shown the counts of the dropping stages at each look, for as long as no step comes."""

    def __init__(self) -> None:
        self._spells: dict[Hashable, _Spell] = {}

    def look(self, now: float, throughputs: Mapping[Hashable, Throughput]) -> None:
        spells = {}
        for key, counts in throughputs.items():
            spell = self._spells.get(key)
            if spell is None or not spell.goes_on_with(counts):
                spell = _Spell(now, counts, counts, counts.passes)
            spell.add(counts)
            spells[key] = spell
        self._spells = spells

    def driest(self, now: float, patience: float) -> StarvedFilter | None:
        """Return a dry stage. A long run of unwanted elements in sorted data ends by itself, so it `may_end`."""
        found = []
        for spell in self._spells.values():
            patiences = (now - spell.began) / patience
            if patiences < _SHORTEST_SPELL or not spell.has_dropped_too_many:
                continue
            counts = spell.latest
            is_hopeless = counts.has_no_known_end and patiences > _LONGEST_SPELL_WITH_NO_KNOWN_END
            may_end = not (spell.is_proved or is_hopeless)
            if patiences >= _SHORTEST_UNPROVED_SPELL or not may_end:
                found.append(StarvedFilter(counts.stage, counts.taken, counts.passed, counts.op, may_end))
        return min(found, key=lambda stage: stage.may_end, default=None)
