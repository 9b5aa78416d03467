"""The first sentences of a result: the verdict, the rate and the forecast."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.device_trouble import DeviceLeak
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.forecast import pace_of
from leaklab.analysis.symptoms.refusals import Refusal
from leaklab.analysis.trouble import Trouble
from leaklab.analysis.verdict import Verdict
from leaklab.model.result import Forecast
from leaklab.model.units import counted, duration, size
from leaklab.recording import records


@dataclass(frozen=True)
class Headline:
    """What the headline is made from."""

    verdict: Verdict
    trouble: Trouble
    evidence: Evidence
    forecast: Forecast
    floor: int | None

    def text(self) -> str:
        sentences = self._on_the_verdict()
        if failure := self.trouble.devices.failure:
            if self.verdict == "stall" or failure.refusal.follows_growth:
                sentences.append(_out_of_memory(failure.refusal))
            else:
                sentences.insert(0, _out_of_memory(failure.refusal))
        if self.trouble.leftovers:  # These bytes are older than the steps, so they leave the verdict alone.
            total = sum(cause.bytes or 0 for cause in self.trouble.leftovers)
            sentences.append(f"The notebook itself keeps {size(total)} from earlier runs of cells.")
        return " ".join(sentences)

    def _on_the_verdict(self) -> list[str]:
        if self.trouble.stall:
            return [self._stall(self.trouble.stall)]
        if self.verdict == "leak":
            return self._leaks()
        if self.verdict == "bounded":
            return self._bounded()
        if self.verdict == "spike":
            return self._spike()
        if self.verdict == "inconclusive":
            return [f"Inconclusive: {self.trouble.doubts[0].sentence()}"]
        return [self._steady()]

    def _stall(self, stall: records.Stall) -> str:
        timeline = self.evidence.timeline
        idle = duration(stall.idle + max(round(timeline.seconds, 2) - stall.t, 0))
        if self.evidence.recording.is_from_outside:
            return f"Stall: the process has been idle for {idle}."
        if timeline.clocks:
            return f"Stall: nothing moved for {idle} after step {timeline.steps:,}."
        return f"Stall: nothing moved for {idle} after the start."

    def _leaks(self) -> list[str]:
        on_devices = self.trouble.devices.leaks
        if not on_devices:
            return self._host_leak()
        sentences = self._device_leak(on_devices[-1])
        if self.trouble.growth.is_leak:
            sentences += ["On the host:", *self._host_leak()]
        return sentences

    def _host_leak(self) -> list[str]:
        text = f"Leak: {self._rate()}"
        if onset := self.evidence.growth.onset:
            text += f" from about {self.evidence.timeline.unit} {onset:,.0f} on"
        return [f"{text}.", *self._limit()]

    def _device_leak(self, leak: DeviceLeak) -> list[str]:
        device = leak.growth.device
        rate = leak.growth.trend.rate
        unit = self.evidence.timeline.unit
        sentences = [f"Leak: +{size(rate)} a {unit} on {device.name}."]
        steps_left = (device.limit_bytes - (device.peak_bytes or 0)) / rate
        if steps_left >= 1:
            sentences.append(f"Its {size(device.limit_bytes)} are used up in about {counted(steps_left, unit)}.")
        return sentences

    def _bounded(self) -> list[str]:
        growth = self.trouble.growth
        plateau = self.forecast.plateau_bytes
        limit = self.forecast.limit_bytes
        if plateau is None and growth.rate:
            return [f"Bounded: {self._rate()} toward a ceiling that is not known.", *self._limit()]
        if plateau is None:
            return ["Bounded: memory has levelled.", *self._limit()]
        if growth.to_come:
            course = f"{self._rate()} until the job takes about {size(plateau)}"
        else:
            course = f"memory grew, and has levelled off at about {size(plateau)}"
        if limit and plateau > limit:
            return [f"Bounded, but too large: {course}.", *self._limit()]
        peak = self.evidence.timeline.peak
        if limit and peak <= limit:
            course += f", which fits in the {size(limit)} limit"
        sentences = [f"Bounded: {course}."]
        if peak > thresholds.PEAK_WORTH_A_MENTION * plateau or (limit and peak > limit):
            sentences.append(f"On the way it needed {size(peak)}.")
        return sentences

    def _spike(self) -> list[str]:
        trouble = self.trouble
        if trouble.devices.failure:
            return []  # The sentence on the failure says it all.
        if trouble.spikes:
            extra = f"{size(trouble.spikes[0].bytes or 0)} more than usual"
        else:
            extra = f"{size(trouble.devices.spikes[0].bytes or 0)} more GPU memory than usual"
        return [f"Spike: no leak was seen, but one part of the run needs {extra}."]

    def _steady(self) -> str:
        timeline = self.evidence.timeline
        least = self.floor or 0
        pace = pace_of(self.evidence).usual
        if timeline.clocks or not pace:
            floor = f"{size(least)} a {timeline.unit}"
        else:
            floor = f"{size(least / pace * 3600)} an hour"
        return f"Steady: no leak. After warm-up, memory grows by less than {floor}, the least this run could show."

    def _rate(self) -> str:
        rate = self.trouble.growth.rate
        pace = pace_of(self.evidence).usual
        if not pace:
            return f"+{size(rate)} a {self.evidence.timeline.unit}"
        hourly = f"{size(rate / pace * 3600)} an hour"
        if self.evidence.timeline.clocks:
            return f"+{size(rate)} a step ({hourly})"
        return f"+{hourly}"

    def _limit(self) -> list[str]:
        ahead = self.forecast
        if ahead.seconds_to_limit is None or ahead.seconds_range is None or ahead.limit_bytes is None:
            return []
        if not ahead.steps_to_limit:
            return [f"The job is already at the {size(ahead.limit_bytes)} limit."]
        soonest, latest = map(duration, ahead.seconds_range)
        when = f"about {duration(ahead.seconds_to_limit)} ({soonest} to {latest})"
        return [f"At this rate the {size(ahead.limit_bytes)} limit is reached in {when}."]


def _out_of_memory(refusal: Refusal) -> str:
    record = refusal.record
    where = refusal.device_name
    if refusal.memory == "host":
        where += " (host RAM)"
    when = "before the first step ended"
    if record.steps:
        when = f"after step {record.steps:,}"
    fate = "which the program caught"
    if refusal.ended_the_program:
        fate = "which ended the program"
    text = f"Out of memory: {where} ran out {when}, with {record.error}, {fate}."
    if refusal.times > 1:
        text += f" That happened {counted(refusal.times, 'time')}."
    return text
