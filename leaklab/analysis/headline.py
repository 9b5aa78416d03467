"""The first sentences of a result: the verdict, the rate and the forecast."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.device_trouble import DeviceLeak
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.forecast import Outlook
from leaklab.analysis.outlook_wording import OutlookWording
from leaklab.analysis.symptoms.refusals import Refusal
from leaklab.analysis.trouble import Trouble
from leaklab.analysis.verdict import Verdict
from leaklab.model.units import counted, duration, size
from leaklab.recording import records


@dataclass(frozen=True)
class Headline:
    """What the headline is made from."""

    verdict: Verdict
    trouble: Trouble
    evidence: Evidence
    outlook: Outlook
    floor: int | None

    @property
    def _ahead(self) -> OutlookWording:
        return OutlookWording(self.outlook, self.evidence.timeline)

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
        text = f"Leak: {self._ahead.rate()}"
        if onset := self.evidence.growth.onset:
            text += f" from about {self.evidence.timeline.unit} {onset:,.0f} on"
        return [f"{text}{self._ahead.need()}.", *self._ahead.limit()]

    def _device_leak(self, leak: DeviceLeak) -> list[str]:
        device = leak.growth.device
        rate = leak.growth.trend.rate
        unit = self.evidence.timeline.unit
        sentences = [f"Leak: +{size(rate)} a {unit} on {device.name}."]
        steps_left = (device.limit_bytes - (device.peak_bytes or 0)) / rate
        if steps_left < 1:
            return sentences
        memory = size(device.limit_bytes)
        steps_to_go = self.outlook.steps_to_go
        if self.outlook.has_ended:
            sentences.append(f"A longer run would use up its {memory} about {counted(steps_left, unit)} later.")
        elif steps_to_go is not None and steps_to_go <= steps_left:
            sentences.append(f"The job ends before its {memory} are used up.")
        else:
            sentences.append(f"Its {memory} are used up in about {counted(steps_left, unit)}.")
        return sentences

    def _bounded(self) -> list[str]:
        growth = self.trouble.growth
        ahead = self._ahead
        plateau = self.outlook.forecast.plateau_bytes
        room = self.outlook.room
        if plateau is None and growth.rate:
            return [f"Bounded: {ahead.rate()} toward a ceiling that is not known{ahead.need()}.", *ahead.limit()]
        if plateau is None:
            return [f"Bounded: memory has levelled{ahead.need()}.", *ahead.limit()]
        if growth.to_come and growth.rate:
            course = f"{ahead.rate()} until the job takes about {size(plateau)}"
        elif growth.to_come:
            course = f"memory rises and falls, up to about {size(plateau)}"
        else:
            course = f"memory grew, and has levelled off at about {size(plateau)}"
        if self.outlook.is_over_the_limit:
            return [f"Bounded, but too large: {course}{ahead.need()}.", *(ahead.limit() or ahead.exceeded())]
        if room and room.is_too_small:
            return [f"Bounded: {course}{ahead.need()}.", *ahead.limit()]
        peak = self.evidence.timeline.peak
        origin = []
        if room and peak <= room.for_the_job:
            course += f", which fits in the {size(room.limit.bytes)} limit"
            origin = ahead.origin()
        needed = self.outlook.forecast.bytes_at_end
        if growth.to_come or size(needed or 0) != size(plateau):  # Otherwise that figure has just been given.
            course += ahead.need()
        sentences = [f"Bounded: {course}."]
        is_high = peak > thresholds.PEAK_WORTH_A_MENTION * plateau or (room and peak > room.for_the_job)
        if is_high and needed is None:
            sentences.append(f"On the way it needed {size(peak)}.")
        return sentences + origin

    def _spike(self) -> list[str]:
        trouble = self.trouble
        if trouble.devices.failure:
            return []  # The sentence on the failure says it all.
        if trouble.spikes:
            extra = f"{size(trouble.spikes[0].bytes or 0)} more than usual"
        else:
            extra = f"{size(trouble.devices.spikes[0].bytes or 0)} more GPU memory than usual"
        return [
            f"Spike: no leak was seen, but one part of the run needs {extra}{self._ahead.need()}.",
            *self._ahead.limit(),
        ]

    def _steady(self) -> str:
        timeline = self.evidence.timeline
        least = self.floor or 0
        pace = self.outlook.pace.usual
        if timeline.clocks or not pace:
            floor = f"{size(least)} a {timeline.unit}"
        else:
            floor = f"{size(least / pace * 3600)} an hour"
        ahead = self._ahead.hidden_below(least) + self._ahead.limit()
        shown = f"After warm-up, memory grows by less than {floor}, the least this run could show."
        return " ".join([f"Steady: no leak{self._ahead.need()}.", shown, *ahead])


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
