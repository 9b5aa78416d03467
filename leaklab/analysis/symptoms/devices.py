"""Growth and spikes in a GPU's memory."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from leaklab.analysis import thresholds
from leaklab.analysis.cause import Action, Cause, Facts
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.gpu.axes import axis_of
from leaklab.analysis.gpu.figures import DeviceFigures, is_cpu
from leaklab.analysis.series import trend
from leaklab.analysis.symptoms import inputs
from leaklab.analysis.symptoms.inputs import LargeInput
from leaklab.model.result import Json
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
    is_an_outlier: bool  # Among the earlier inputs of its own call. If not, it is compared with a training step.
    excess: int
    large_input: LargeInput
    usage: records.Usage

    def summary(self) -> str:
        large = self.large_input
        needs = f"needs {size(self.excess)} more of {self.device_name} than a usual step"
        if self.is_an_outlier:
            return f"One input {needs}: {large.phrase()}."
        shapes = f"`{large.name}` had shape {large.shape}, where such a step has {large.usual}"
        return f"{self.clock.name} {needs}: {shapes}."

    def data(self) -> Json:
        return {"device": self.device_name, **self.large_input.data()}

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
    top = max(usages, key=_need, default=None)
    if top is None:
        return None
    on_its_device = [usage for usage in usages if usage.device == top.device]
    before = itertools.takewhile(lambda usage: usage is not top, on_its_device)
    own = [usage for usage in before if (usage.clock, usage.phase) == (top.clock, top.phase)]
    if usual := _usual_far_below(top, own):
        # Later calls that needed as much are outliers themselves. The first also warms up.
        ordinary = [usage.shapes for usage in own if usage.first or not _is_far_above(usage, usual)]
        large = inputs.large_input(top.shapes, ordinary)
        if large and large.is_far_larger:
            return _spike(top, usual, large, evidence, is_an_outlier=True)
    training = [usage for usage in on_its_device if usage.phase == "train"]
    usual = _usual_far_below(top, [usage for usage in training if (usage.clock, "train") != (top.clock, top.phase)])
    if usual is None:
        return None
    axis = axis_of(top.shapes, [usual.shapes])
    if not (axis and axis.usual):
        return None
    large = LargeInput(axis.name, axis.shape, axis.usual)
    if not large.is_far_larger:
        return None
    return _spike(top, usual, large, evidence, is_an_outlier=False)


def _spike(
    top: records.Usage, usual: records.Usage, large: LargeInput, evidence: Evidence, is_an_outlier: bool
) -> DeviceSpike:
    excess = _need(top) - _need(usual)
    return DeviceSpike(top.device, evidence.clocks[top.clock], top.phase == "train", is_an_outlier, excess, large, top)


def _usual_far_below(top: records.Usage, others: list[records.Usage]) -> records.Usage | None:
    """Return the usual one of some steps, if `top` needs far more. A first step stands in where there is no other."""
    by_need = sorted([usage for usage in others if not usage.first] or others, key=_need)
    if not by_need:
        return None
    usual = by_need[(len(by_need) - 1) // 2]
    if not _is_far_above(top, usual):
        return None
    return usual


def _is_far_above(usage: records.Usage, usual: records.Usage) -> bool:
    if _need(usage) - _need(usual) < thresholds.LEAST_SPIKE:
        return False
    return _need(usage) >= thresholds.SPIKE_TIMES_THE_USUAL * _need(usual)


def _need(usage: records.Usage) -> int:
    return usage.peak - usage.base
