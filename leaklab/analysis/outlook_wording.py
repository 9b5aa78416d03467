"""The headline's words on what lies ahead: the rate, the need at the last step, and the limit."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.forecast import Outlook
from leaklab.analysis.room import Room
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.units import duration, size

_SOURCES = {
    "given": "the one that you gave",
    "machine": "the machine's RAM",
    "cgroup": "set by the job's cgroup",
    "cgroup-high": "the memory.high of the job's cgroup, beyond which the kernel throttles it",
    "slurm": "Slurm's grant",
    "address-space": "on address space (ulimit -v)",
}


@dataclass(frozen=True)
class OutlookWording:
    """Each figure here is of resident memory, so that the room left, divided by the rate, is the time left."""

    outlook: Outlook
    timeline: Timeline

    def rate(self) -> str:
        """Write `+3.7 MB a step (206 GB an hour)`."""
        return self._rate(self.outlook.rate)

    def need(self) -> str:
        """Return the clause that ends the first sentence, or nothing if the job's length is not known."""
        outlook = self.outlook
        needed = outlook.forecast.bytes_at_end
        if needed is None:
            return ""
        if outlook.has_ended:
            return f"; the job needed {size(needed)} of RAM by its end"
        if outlook.need_is_a_bound:
            return f"; the job needs at most {size(needed)} of RAM by {self._last_step()}"
        return f"; the job needs about {size(needed)} of RAM by {self._last_step()}"

    def limit(self) -> list[str]:
        """Say whether and when the limit is met, and where it comes from."""
        outlook = self.outlook
        room = outlook.room
        steps_left = outlook.forecast.steps_to_limit
        if room is None:
            return []
        limit = f"the {size(room.limit.bytes)} limit"
        if steps_left == 0:
            return [f"The job is already at {limit}.", *self.origin()]
        if outlook.has_been_above_the_limit:
            return [f"Its peak of {size(outlook.peak)} is above {limit}.", *self.origin()]
        if steps_left is None:
            return []
        if outlook.has_ended:
            return [f"A longer run would reach {limit} {self._after(steps_left)}.", *self._room(room), *self._advice()]
        if outlook.ends_first:
            return [f"It ends before it reaches {limit}.", *self.origin()]
        return [f"{self._at_the_rate(room)} {limit} is reached in {self._time_left()}.", *self._room(room)]

    def exceeded(self) -> list[str]:
        """Name the limit that memory has levelled off above."""
        room = self.outlook.room
        if room is None:
            return []
        return [f"That is above the {size(room.limit.bytes)} limit.", *self.origin()]

    def hidden_below(self, floor: int) -> list[str]:
        """Say what growth too slow to be seen could add by the last step, if that is much."""
        needed = self.outlook.forecast.bytes_at_end
        hidden = floor * (self.outlook.steps_to_go or 0)
        if needed is None or needed + hidden < thresholds.PEAK_WORTH_A_MENTION * needed:
            return []
        return [f"Growth just below that would add {size(hidden)} by the last step."]

    def origin(self) -> list[str]:
        """Say where the limit comes from."""
        room = self.outlook.room
        if room is None or room.limit.source not in _SOURCES:
            return []
        return [f"That limit is {_origin(room)}."]

    def _room(self, room: Room) -> list[str]:
        if room.limit.source not in _SOURCES:
            return [f"The job has {size(room.left)} left."]
        return [f"That limit is {_origin(room)}, and the job has {size(room.left)} left."]

    def _rate(self, rate: float) -> str:
        pace = self.outlook.pace.usual
        if not pace:
            return f"+{size(rate)} a {self.timeline.unit}"
        hourly = f"{size(rate / pace * 3600)} an hour"
        if self.timeline.clocks:
            return f"+{size(rate)} a step ({hourly})"
        return f"+{hourly}"

    def _at_the_rate(self, room: Room) -> str:
        if self._rate(room.rate) == self.rate():
            return "At this rate"
        return f"With address space at {self._rate(room.rate)},"

    def _time_left(self) -> str:
        forecast = self.outlook.forecast
        soonest, latest = map(duration, forecast.seconds_range or (0, 0))
        text = f"about {duration(forecast.seconds_to_limit or 0)} ({soonest} to {latest})"
        if self.outlook.plan and forecast.steps_to_limit:
            text += f", near step {_rounded(self.outlook.steps_made + forecast.steps_to_limit)}"
        return text

    def _after(self, steps_left: int) -> str:
        later = f"about {duration(self.outlook.forecast.seconds_to_limit or 0)} later"
        room = self.outlook.room
        if room and self._rate(room.rate) != self.rate():
            later += f", with address space at {self._rate(room.rate)}"
        if not self.timeline.clocks:
            return later
        return f"near step {_rounded(self.outlook.steps_made + steps_left)}, {later}"

    def _advice(self) -> list[str]:
        plan = self.outlook.plan
        if not self.timeline.clocks or (plan and plan.basis == "given"):
            return []
        return ["If this was a trial, give the real length with --total-steps."]

    def _last_step(self) -> str:
        plan = self.outlook.plan
        assert plan is not None
        if plan.basis == "estimated":
            return f"its last step, near {_rounded(plan.steps)}"
        if plan.may_end_early:
            return f"step {plan.steps:,}, where it ends at the latest"
        return f"its last step, {plan.steps:,}"


def _origin(room: Room) -> str:
    limit = room.limit
    asides = []
    if limit.others > thresholds.OTHERS_WORTH_A_MENTION * limit.bytes:
        asides.append(f"other processes hold {size(limit.others)} of it")
    if limit.swap:
        asides.append(f"{size(limit.swap)} of swap come on top")
    if not asides:
        return _SOURCES[limit.source]
    return f"{_SOURCES[limit.source]} ({'; '.join(asides)})"


def _rounded(step: int) -> str:
    """Write an estimated step with three figures."""
    return f"{float(f'{step:.3g}'):,.0f}"
