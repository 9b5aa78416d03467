"""Sees an out-of-memory error as it is made, before the program can catch it and while its step is on the stack."""

from __future__ import annotations

import sys
from threading import get_ident
from types import FrameType
from typing import Any, Callable

from leaklab.model.oom_message import FailedRequest, read_oom_message
from leaklab.recording import records
from leaklab.watcher.core.patching import Patches
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan
from leaklab.watcher.heap.census import CensusTaker, holders_on
from leaklab.watcher.probes.device_usage import DeviceUsage, phase_of
from leaklab.watcher.probes.graphics_cards import GraphicsCards
from leaklab.watcher.probes.peak_contents import PeakReader
from leaklab.watcher.steps.clocks import Clocks, LiveClock
from leaklab.watcher.steps.input_shapes import input_shapes
from leaklab.watcher.tensorflow import buffers, devices, targets

_IN_FULL = 8  # Later failures replace each other, so that a program which skips them does not fill the recording.
_MOST_TENSORS = 5  # The largest on the device, which the report lists.
# TensorFlow and Keras raise an error again with more text, within this time. An allocator waits 10 s to give up.
_RAISED_AGAIN_SECONDS = 1.0


class OomErrors(Probe):
    """Records each failed request with its step, and with what the device held.

    `before_looking` is called first, since looking takes memory that must not be charged to the program.
    """

    name = "out-of-memory errors"

    def __init__(
        self,
        recorder: Recorder,
        clocks: Clocks,
        device_usage: DeviceUsage,
        cards: GraphicsCards,
        census: CensusTaker,
        peak_reader: PeakReader,
        before_looking: Callable[[], object],
    ) -> None:
        super().__init__(recorder)
        self._clocks = clocks
        self._device_usage = device_usage
        self._cards = cards
        self._census = census
        self._peak_reader = peak_reader
        self._before_looking = before_looking
        self._last: records.Exhaustion | None = None
        self._last_time = 0.0
        self._count = 0

    def install(self, patches: Patches) -> None:
        self.hook(patches, targets.NEW_ERROR, after=self._made)

    def _made(self, error: Any) -> None:
        request = _request_of(error)
        if request is None:
            return
        op_site = self._recorder.site(request.site)
        failure = self._last
        if failure is not None and self._is_raised_again(failure, request):
            failure.op = request.op or failure.op
        else:
            failure = self._look_at(error, request)
        failure.op_site = op_site or failure.op_site
        self._recorder.add(failure)
        self._last_time = self._recorder.now()

    def _is_raised_again(self, last: records.Exhaustion, request: FailedRequest) -> bool:
        is_soon = self._recorder.now() - self._last_time < _RAISED_AGAIN_SECONDS
        return is_soon and last.bytes == request.bytes and last.shape == request.shape

    def _look_at(self, error: Any, request: FailedRequest) -> records.Exhaustion:
        """Describe a new failure. Of its message only the request is kept: Keras adds a layer's arguments to it."""
        self._before_looking()
        self._recorder.guard(self._cards.name, self._cards.poll)
        self._count += 1
        failure = records.Exhaustion(
            id=min(self._count, _IN_FULL + 1),
            number=self._count,
            error=type(error).__name__,
            device=_device_of(request, error.message),
            bytes=request.bytes,
            shape=request.shape,
            dtype=request.dtype,
            op=request.op,
        )
        self._last = failure
        self._add_buffers(failure, sys._getframe())
        self._add_step(failure, sys._getframe())
        self._recorder.guard("device holders", self._add_what_the_device_holds, failure)
        reader = self._peak_reader
        failure.contents = self._recorder.guard("peak contents", reader.of_a_refusal, failure.device, sys._getframe())
        return failure

    def _add_buffers(self, failure: records.Exhaustion, top: FrameType) -> None:
        """Add the tensors that the step makes on its way, from its graph or else from its Keras model."""
        guard = self._recorder.guard
        graph = guard("graph buffers", buffers.running_graph, top)
        if graph is not None:
            failure.buffers = guard("graph buffers", buffers.graph_buffers, graph)
            failure.op_site = self._recorder.site(guard("op lines", buffers.site_of_op, graph, failure.op))
        else:
            failure.taping = guard("tapes", devices.a_tape_is_recording)
            failure.buffers = guard("layer buffers", buffers.model_buffers, top)

    def _add_step(self, failure: records.Exhaustion, top: FrameType) -> None:
        """Add which step failed, where, and with what input."""
        guard = self._recorder.guard
        calling = self._clocks.calling(get_ident())
        clock = calling or guard("tapes", self._clock_of_the_open_tape)
        in_use = guard(self._device_usage.name, self._device_usage.take_peaks) or {}
        failure.in_use = in_use.get(failure.device)
        if clock is not None:
            failure.clock = clock.id
            step = self._device_usage.open_step(clock, failure.device)
            if step is not None:
                failure.base = step.base
                failure.peak = step.peak
        if self._clocks.leader is not None:
            failure.steps = self._clocks.leader.count
        failure.stack = [self._recorder.site(site) for site in user_code.user_stack(top)]
        failure.phase = phase_of(clock)
        failure.shapes = guard("input shapes", input_shapes, calling, calling and calling.call, top) or {}

    def _clock_of_the_open_tape(self) -> LiveClock | None:
        """Return the clock that an eager forward pass belongs to: the one that will ask for its gradient."""
        gradients = [clock for clock in self._clocks.all() if clock.kind == "gradient"]
        if not gradients or not devices.a_tape_is_recording():
            return None
        return max(gradients, key=lambda clock: clock.last)

    def _add_what_the_device_holds(self, failure: records.Exhaustion) -> None:
        if self._count <= _IN_FULL and self._recorder.is_on("census"):
            failure.holders = holders_on(failure.device, self._census.take(get_ident(), False))
        failure.variables = sum(group.bytes for group in self._recorder.groups_of("variables"))
        if self._recorder.is_on("live tensors") and self._census.heap_is_small():
            with collector_paused():
                failure.tensors = gc_scan.largest_tensors(failure.device, _MOST_TENSORS)


def _request_of(error: Any) -> FailedRequest | None:
    """Return the request that an error of TensorFlow's tells of, or None if it is about something else."""
    if not isinstance(error.message, str):
        return None
    if type(error).__name__ == "InternalError" and "Dst tensor is not initialized" not in error.message:
        return None
    return read_oom_message(error.message, user_code.USER_FILES.__getitem__)


def _device_of(request: FailedRequest, message: str) -> str:
    """Return the device that ran out. A message that names none means the GPU, if there can be one."""
    if request.memory == "host":
        return devices.CPU
    named = devices.named_in(message)
    if named is not None:
        return named
    if "GPU" in message or devices.may_have_gpu():
        return "GPU:0"
    return devices.CPU
