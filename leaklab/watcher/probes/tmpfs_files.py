"""The memory of files that the job writes to tmpfs, other than those of a dataset's cache."""

from __future__ import annotations

from collections.abc import Container

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.recording.records.memory import OTHER_FILES
from leaklab.system import tmpfs
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder

_NOTICEABLE_BYTES = 1 * MB  # Until the process has written so much more, no mount is asked.
_WORTH_A_NOTE = 16 * MB
_MOST_MOUNTS = 12  # Keeps each sample cheap.


class TmpfsFiles(Probe):
    """Counts what a mount gains while this process writes as much. The system does not tell whose a file is.

    `with_caches` are the mounts that are left out, since the probe of pipelines sizes files there.
    """

    name = "files in tmpfs"

    def __init__(self, recorder: Recorder, with_caches: Container[str | None]) -> None:
        super().__init__(recorder)
        self._with_caches = with_caches
        self._used: dict[str, int] | None = None  # By mount, as last read.
        self._written = 0  # At that time.
        self._taken: dict[str, int] = {}  # The job's part, by mount.

    def sample(self, sample: records.Sample) -> None:
        written = tmpfs.written_past_the_disks()
        if self._used is None:
            self._used = {mount: tmpfs.bytes_in(mount) for mount in list(tmpfs.mounts().values())[:_MOST_MOUNTS]}
            self._written = written
        elif self._taken or abs(written - self._written) >= _NOTICEABLE_BYTES:
            self._read_the_mounts(self._used, max(written - self._written, 0))
            self._written = written
        if self._taken:
            sample.tmpfs[OTHER_FILES] = sum(self._taken.values())

    def _read_the_mounts(self, used: dict[str, int], written: int) -> None:
        for mount, before in used.items():
            used[mount] = tmpfs.bytes_in(mount)
            if mount in self._with_caches:
                continue
            gained = min(used[mount] - before, written)
            written -= max(gained, 0)
            taken = self._taken.pop(mount, 0) + gained
            if taken > 0:
                self._taken[mount] = taken
            if taken >= _WORTH_A_NOTE:
                self._recorder.note("tmpfs", f"The job writes files to {mount}, which is memory.")
