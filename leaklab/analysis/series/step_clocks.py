"""Chooses which of a run's clocks count its steps, and gives each clock its phase."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field

from leaklab.analysis import thresholds
from leaklab.recording import records


@dataclass
class Ticks:
    """When one clock ticked, and how often."""

    clock: records.Clock
    first: float  # The time of the first sample that saw it tick.
    last: float = 0.0
    count: int = 0
    samples_taken: int = 0  # At its own ticks.
    intervals: set[int] = field(default_factory=set)  # The numbers of the samples before which it had ticked.

    @property
    def seconds(self) -> float:
        return self.last - self.first

    def is_apart_from(self, other: Ticks) -> bool:
        """Whether one of the two had ended when the other began."""
        return self.first >= other.last or other.first >= self.last


def ticks_of(samples: list[records.Sample], clocks: list[records.Clock]) -> list[Ticks]:
    """Return the ticks of each clock that ticked at all."""
    defined = {clock.id: clock for clock in clocks}
    found: dict[int, Ticks] = {}
    for index, sample in enumerate(samples):
        for clock_id, count in sample.clocks.items():
            if clock_id not in defined or count <= 0:
                continue
            if clock_id not in found:
                found[clock_id] = Ticks(defined[clock_id], first=sample.t)
            ticks = found[clock_id]
            if count > ticks.count:
                ticks.count = count
                ticks.last = sample.t
                ticks.intervals.add(index)
        if sample.at in found:
            found[sample.at].samples_taken += 1
    every = list(found.values())
    return [ticks for ticks in every if not _is_a_librarys_prelude(ticks, every, samples[-1].t)]


def _is_a_librarys_prelude(ticks: Ticks, every: list[Ticks], end: float) -> bool:
    """Whether a loop inside a library only prepared the job: the user's own steps follow it, or a longer time."""
    if ticks.clock.kind != "loop" or ticks.clock.library is None:
        return False
    steps_follow = any(other.clock.rank > ticks.clock.rank and other.first >= ticks.last for other in every)
    return steps_follow or end - ticks.last > ticks.seconds


def without_builders(every: list[Ticks], samples: list[records.Sample], signs: list[records.Building]) -> list[Ticks]:
    """Leave out the plain loops whose turns built the graph, or that ran in the midst of that."""
    times = [sample.t for sample in samples]
    added_at = [sign.t for sign in signs if sign.variable_bytes is None]
    building = {bisect.bisect_left(times, t) for t in added_at}
    building |= {index + 1 for index in building}  # A turn is counted after its ops were made.

    def builds(ticks: Ticks) -> bool:
        share = len(ticks.intervals & building) / len(ticks.intervals)
        is_amid = bool(added_at) and added_at[0] <= ticks.first and ticks.last <= added_at[-1]
        return ticks.clock.kind == "loop" and (is_amid or share >= thresholds.BUILDING_LOOP_SHARE)

    return [ticks for ticks in every if not builds(ticks)]


def choose(candidates: list[Ticks]) -> list[Ticks]:
    """Return the clock that best stands for a step, and its like that ran before or after it, as a second fit does."""
    most = max(ticks.count for ticks in candidates)
    enough = min(thresholds.FEW_TICKS, most / thresholds.BUSIEST_CLOCK_TIMES)
    eligible = [ticks for ticks in candidates if ticks.count >= enough or ticks.clock.kind == "marked"]
    rank = max(ticks.clock.rank for ticks in eligible)
    peers = [ticks for ticks in candidates if ticks.clock.rank == rank]
    peers.sort(key=lambda ticks: -ticks.count)
    if peers[0].clock.kind == "loop":
        return [_longest_loop(peers)]
    busiest = [peer for peer in peers if peer.count >= thresholds.PEER_CLOCK_SHARE * peers[0].count]
    chosen = [max(busiest, key=lambda ticks: ticks.samples_taken)]
    for peer in peers:
        is_apart = all(peer is not used and peer.is_apart_from(used) for used in chosen)
        if is_apart and peer.count >= thresholds.FEW_TICKS:
            chosen.append(peer)
    return chosen


def _longest_loop(loops: list[Ticks]) -> Ticks:
    """Return the busiest of the loops that ran longest. Plain loops have nothing in common, so one stands alone."""
    longest = max(loop.seconds for loop in loops)
    return next(loop for loop in loops if loop.seconds >= thresholds.PEER_CLOCK_SHARE * longest)


def phases_of(every: list[Ticks], chosen: list[Ticks]) -> dict[int, str]:
    """Map each clock's id to its phase."""
    return {ticks.clock.id: _phase(ticks, every, chosen) for ticks in every}


def _phase(ticks: Ticks, every: list[Ticks], chosen: list[Ticks]) -> str:
    clock = ticks.clock
    main_phase = chosen[0].clock.phase or "step"
    if ticks in chosen or _ticks_in_most_steps(ticks, chosen):
        return main_phase
    if clock.phase:
        return clock.phase
    if ticks.last <= min(used.first for used in chosen):
        return "setup"
    runs_a_model = clock.kind in ("function", "session") and not clock.bookkeeping
    # Beside Keras's own word on the phase, the calls that it makes at the same line add nothing.
    keras_tells = any(other.clock.kind == "keras" and other.clock.site == clock.site for other in every)
    if runs_a_model and main_phase == "train" and not keras_tells:
        return "eval"
    return main_phase


def _ticks_in_most_steps(ticks: Ticks, chosen: list[Ticks]) -> bool:
    if ticks.count < thresholds.IN_STEP_TICK_SHARE * sum(used.count for used in chosen):
        return False
    stepping = {interval for used in chosen for interval in used.intervals}
    return len(ticks.intervals & stepping) >= thresholds.IN_STEP_INTERVAL_SHARE * len(stepping)
