"""Growth and spikes in a GPU's memory."""

from __future__ import annotations

import math
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, Cause, Facts
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu.axes import axis_of
from leaklab.analysis.gpu.figures import DeviceFigures, is_cpu
from leaklab.analysis.series import trend
from leaklab.analysis.symptoms.spikes import LargeInput
from leaklab.model.units import size
from leaklab.recording import records


@dataclass(frozen=True)
class DeviceGrowth:
    """The tensors on a GPU take more from step to step."""

    device: DeviceFigures
    trend: trend.Trend

    def sentence(self) -> str:
        return f"That is {size(self.trend.rise)} on {self.device.name}."


@dataclass(frozen=True)
class DeviceSpike(Facts):
    """One call with a far larger input needed far more of a GPU than a training step does."""

    device_name: str
    clock: records.Clock
    is_in_training: bool
    excess: int
    large_input: LargeInput

    def summary(self) -> str:
        subject = self.clock.name
        if self.is_in_training:
            subject = "One input"
        needs = f"needs {size(self.excess)} more of {self.device_name} than a usual step"
        return f"{subject} {needs}: {self.large_input.phrase()}."

    def cause(self, kind: str, action: Action) -> Cause:
        return Cause(kind, self.clock.site, self.clock.name, self, action, memory="gpu", bytes=self.excess)


def growth_on(device: DeviceFigures, evidence: Evidence) -> DeviceGrowth | None:
    """Return a GPU's growth. That of the CPU's pool is part of the host's."""
    if is_cpu(device.name):
        return None
    measured = [point for point in evidence.points if device.name in point.sample.devices]
    fitted = trend.fit([(point.step, point.sample.devices[device.name].current) for point in measured])
    if not fitted.growing:
        return None
    return DeviceGrowth(device, fitted)


def spike(evidence: Evidence) -> DeviceSpike | None:
    """Return the largest spike on any GPU.

    It counts only with a far larger input: cuDNN tries out algorithms for each new shape, and that is a peak too.
    """
    usages = [usage for usage in evidence.recording.usages if not is_cpu(usage.device)]
    training = [usage for usage in usages if usage.phase == "train" and not usage.first]
    if not training:
        return None
    usual = sorted(training, key=lambda usage: usage.peak)[(len(training) - 1) // 2]
    top = max(usages, key=_need)
    excess = _need(top) - _need(usual)
    if excess < thresholds.LEAST_SPIKE or _need(top) < thresholds.SPIKE_TIMES_THE_USUAL * _need(usual):
        return None
    axis = axis_of(top.shapes, [usual.shapes])
    if not (axis and axis.usual) or math.prod(axis.shape) < thresholds.SPIKE_INPUT_TIMES * math.prod(axis.usual):
        return None
    large_input = LargeInput(axis.name, axis.shape, axis.usual)
    return DeviceSpike(top.device, evidence.clocks[top.clock], top.phase == "train", excess, large_input)


def _need(usage: records.Usage) -> int:
    return usage.peak - usage.base
