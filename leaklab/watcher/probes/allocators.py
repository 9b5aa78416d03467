"""TensorFlow's own allocators and caches, read only after the program has started the runtime itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from leaklab.recording.lines import Record
from leaklab.system import nvml
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes import device_usage
from leaklab.watcher.tensorflow import native, objects


class Allocators:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.session_has_run = False
        self._readers: dict[str, Callable[[], Any] | None] = {}
        self.usage = device_usage.Usage(recorder, self._pool_regions)
        self._neighbours = nvml.Neighbours(recorder)

    def pool(self) -> tuple[int, int, int] | None:
        """In use, peak and reserved, where CPU tensors live in a pool that hides them from malloc."""
        started = "CPU pool" in self._readers or self.session_has_run or objects.context() is not None
        return self._read("CPU pool", native.cpu_pool) if started else None

    def kernels(self) -> int | None:
        return self._read("kernel cache", native.kernel_cache) if objects.context() is not None else None

    def primitives(self) -> int | None:
        started = self.session_has_run or objects.context() is not None
        return self._read("oneDNN cache", native.onednn_cache) if started else None

    def sample(self, record: Record) -> None:
        devices = {}
        if pool := self.pool():
            record["pool_used"], record["pool_reserved"] = pool[0], pool[2]
            devices["CPU:0"] = [pool[0], pool[1]]
        caches = {"kernels": self.kernels(), "primitives": self.primitives()}
        record.update({name: count for name, count in caches.items() if count is not None})
        if objects.context() is not None:
            devices.update(self._recorder.guard(device_usage.PROBE, self.usage.sample) or {})
        if devices:
            record["devices"] = devices

    def look_at_cards(self) -> None:
        gpus = [name for name in self.usage.limits or () if name.startswith("GPU")]
        self._recorder.guard(nvml.PROBE, self._neighbours.look, gpus)

    def _pool_regions(self) -> int | None:
        """The pool's size without the handles that `pool` adds."""
        pool = self.pool()
        return pool[2] * 32 // 33 if pool else None

    def _read(self, probe: str, make: Callable[[], Callable[[], Any] | None]) -> Any:
        if probe not in self._readers:
            self._readers[probe] = self._recorder.guard(probe, make)
        reader = self._readers[probe]
        return None if reader is None else self._recorder.guard(probe, reader)
