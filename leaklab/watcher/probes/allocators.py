"""TensorFlow's own allocators and caches, read only after the program has started the runtime itself."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from leaklab.recording import records
from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.device_usage import DeviceUsage
from leaklab.watcher.tensorflow import devices, native, objects


class CpuPool(NamedTuple):
    """The bytes of the pool in which CPU tensors may live. To malloc, all that it has reserved is in use."""

    used: int
    peak: int
    reserved: int


class Allocators:
    """Reads counters inside TensorFlow. Each is None until the runtime has started, and if it cannot be read."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._readers: dict[ProbeName, Callable[[], Any] | None] = {}
        self.session_has_run = False  # A tf.compat.v1.Session starts the runtime without an eager context.
        self.device_usage = DeviceUsage(recorder, self._pool_regions)

    def pool(self) -> CpuPool | None:
        if "CPU pool" not in self._readers and not self._runtime_has_started():
            return None
        figures = self._read("CPU pool", native.cpu_pool)
        if figures is None:
            return None
        return CpuPool(*figures)

    def idle_pool_bytes(self) -> int:
        """Return the bytes that the CPU pool has taken from malloc and does not use."""
        pool = self.pool()
        if pool is None:
            return 0
        return pool.reserved - pool.used

    def kernels(self) -> int | None:
        """Return the number of entries in the eager kernel cache."""
        if objects.context() is None:
            return None
        count: int | None = self._read("kernel cache", native.kernel_cache)
        return count

    def primitives(self) -> int | None:
        """Return the number of entries in oneDNN's cache."""
        if not self._runtime_has_started():
            return None
        count: int | None = self._read("oneDNN cache", native.onednn_cache)
        return count

    def sample(self, sample: records.Sample) -> None:
        """Add the pool, the caches and the devices to a sample."""
        pool = self.pool()
        if pool is not None:
            sample.pool_used = pool.used
            sample.pool_reserved = pool.reserved
            sample.devices[devices.CPU] = records.DeviceMemory(pool.used, pool.peak)
        sample.kernels = self.kernels()
        sample.primitives = self.primitives()
        if objects.context() is not None:
            self._recorder.guard(self.device_usage.name, self.device_usage.sample, sample)

    def _runtime_has_started(self) -> bool:
        return self.session_has_run or objects.context() is not None

    def _pool_regions(self) -> int | None:
        """Return the pool's size without its handles, which take one byte for every 32."""
        pool = self.pool()
        if pool is None:
            return None
        return pool.reserved * 32 // 33

    def _read(self, probe: ProbeName, make_reader: Callable[[], Callable[[], Any] | None]) -> Any:
        """Read a counter, with a reader that is made on first use."""
        if probe not in self._readers:
            self._readers[probe] = self._recorder.guard(probe, make_reader)
        reader = self._readers[probe]
        if reader is None:
            return None
        return self._recorder.guard(probe, reader)
