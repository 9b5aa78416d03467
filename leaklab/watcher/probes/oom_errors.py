"""Sees an out-of-memory error as it is made, before the program can catch it and while its step is on the stack."""

from __future__ import annotations

import heapq
import re
import sys
from collections.abc import Callable
from threading import get_ident
from types import FrameType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.patching import Function, Patches
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan
from leaklab.watcher.heap.census import Census
from leaklab.watcher.probes import device_usage
from leaklab.watcher.steps.clocks import Clock, Clocks
from leaklab.watcher.steps.hooks import input_shapes
from leaklab.watcher.tensorflow import buffers, devices, objects, targets

_PROBE = "out-of-memory errors"
_IN_FULL = 8  # Later failures replace each other, so that a program which skips them does not fill the recording.
_MOST_TENSORS = 5
# TensorFlow and Keras raise an error again with more text, within this time. An allocator waits 10 s to give up.
_RAISED_AGAIN_SECONDS = 1.0
_DEVICE = re.compile(r"(?: on | to |_device_)/\S*?device:([CG]PU:\d+)")


class Exhaustion:
    def __init__(
        self,
        recorder: Recorder,
        clocks: Clocks,
        meter: device_usage.Usage,
        census: Census,
        patches: Patches,
        before_looking: Callable[[], object],
    ) -> None:
        self._recorder, self._clocks, self._usage, self._census = recorder, clocks, meter, census
        self._before_looking = before_looking
        self._last: Record | None = None
        self._last_time = 0.0
        self._count = 0
        if recorder.is_on(_PROBE):
            patches.wrap(targets.NEW_ERROR, self._noting)

    def _noting(self, original: Function) -> Function:
        def __init__(error: Any, *arguments: Any, **keywords: Any) -> None:
            original(error, *arguments, **keywords)
            self._recorder.guard(_PROBE, lambda: self._made(type(error).__name__, error.message))

        return __init__

    def _made(self, error: str, message: object) -> None:
        request = _request(error, message) if isinstance(message, str) else None
        if request is None:
            return
        op_site = self._recorder.site(request.pop("op_site"))
        last = self._last
        again = self._recorder.now() - self._last_time < _RAISED_AGAIN_SECONDS
        if last and again and (last["bytes"], last["shape"]) == (request["bytes"], request["shape"]):
            last.update(op_site=op_site or last["op_site"], op=request["op"] or last["op"])
        else:
            self._before_looking()
            self._count += 1
            numbers = {"id": min(self._count, _IN_FULL + 1), "number": self._count, "error": error}
            last = self._last = {**numbers, **request, "op_site": op_site}
            graph = self._recorder.guard("graph buffers", buffers.running_graph, sys._getframe())
            if graph is not None:
                last["buffers"] = self._recorder.guard("graph buffers", buffers.of_graph, graph)
                made_at = self._recorder.guard("op lines", buffers.site_of_op, graph, request["op"])
                last["op_site"] = op_site or self._recorder.site(made_at)
            else:
                last["taping"] = self._recorder.guard("tapes", devices.a_tape_is_recording)
                last["buffers"] = self._recorder.guard("layer buffers", buffers.of_running_model, sys._getframe())
            last.update(self._step(sys._getframe(), request["device"]))
            last.update(self._recorder.guard("device holders", self._live, request["device"]) or {})
        self._recorder.write("exhaustion", **last)
        self._last_time = self._recorder.now()

    def _step(self, top: FrameType, device: str) -> Record:
        guard, calling = self._recorder.guard, self._clocks.calling(get_ident())
        clock = calling or guard("tapes", self._taping)
        now = guard(device_usage.PROBE, self._usage.take) or {}
        step = self._usage.open.get(clock.id, {}).get(device) if clock else None
        leader = self._clocks.leader
        return {
            "clock": clock and clock.id,
            "steps": leader.count if leader else 0,
            "stack": [self._recorder.site(site) for site in user_code.user_stack(top)],
            "phase": device_usage.phase_of(clock),
            "shapes": guard("input shapes", input_shapes, calling, calling and calling.call, top) or {},
            "in_use": now.get(device),
            "base": step and step.base,
            "peak": step and step.peak,
        }

    def _taping(self) -> Clock | None:
        """An eager forward pass belongs to the step that will ask for its gradient."""
        tapes = [clock for clock in list(self._clocks.by_key.values()) if clock.record["kind"] == "gradient"]
        return max(tapes, key=lambda clock: clock.last) if tapes and devices.a_tape_is_recording() else None

    def _live(self, device: str) -> Record:
        holders = []
        if self._count <= _IN_FULL and self._recorder.is_on("census"):
            holders = self._census.take(get_ident(), False)["holders"]
        record: Record = {
            "holders": [
                {"path": holder["path"], "parent": holder["parent"], "bytes": size}
                for holder in holders
                if (size := _held_on(holder, device))
            ],
            "variables": sum(group.bytes for group in self._recorder.groups_of("variables")),
        }
        if self._recorder.is_on("live tensors") and self._census.heap_is_small():
            with collector_paused():
                tensors = gc_scan.objects_where({objects.tensor_type()}.__contains__)[-20_000:]
                here = (tensor for tensor in tensors if objects.tensor_device(tensor) == device)
                record["tensors"] = [
                    {"shape": list(tensor.shape), "dtype": tensor.dtype.name, "bytes": objects.tensor_bytes(tensor)}
                    for tensor in heapq.nlargest(_MOST_TENSORS, here, key=objects.tensor_bytes)
                    if objects.tensor_bytes(tensor)
                ]
        return record


def _held_on(holder: Record, device: str) -> int:
    elsewhere: dict[str, int] = holder.get("devices", {})
    if device != devices.CPU:
        return elsewhere.get(device, 0)
    return int(holder.get("parts", {}).get("tensors", 0)) - sum(elsewhere.values())


def _request(error: str, message: str) -> Record | None:
    """Only what the message says of the request is kept: Keras adds a layer's arguments to it, values and all."""
    if error == "InternalError" and "Dst tensor is not initialized" not in message:
        return None
    from leaklab.logs import explain

    said = explain(text=f"{error}: {message}")
    if said.memory == "none":
        return None
    named = _DEVICE.search(message)
    on_cpu = said.memory == "host" or not (named or "GPU" in message or _has_gpu())
    return {
        "device": devices.CPU if on_cpu else named[1] if named else "GPU:0",
        "bytes": said.requested_bytes,
        "shape": said.shape,
        "dtype": said.dtype,
        "op": said.op,
        "op_site": (said.file, said.line) if said.file and user_code.USER_FILES[said.file] else None,
    }


def _has_gpu() -> bool:
    context = objects.context()
    return context is None or any(name.startswith("GPU") for name in devices.listed(context))
