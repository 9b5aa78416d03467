"""Files that the job writes to tmpfs, such as checkpoints in /dev/shm."""

from __future__ import annotations

from dataclasses import dataclass

from leaklab.analysis.cause import Cause, Facts, PlainAction
from leaklab.analysis.claim import Basis, Claim
from leaklab.analysis.kind import Kind
from leaklab.recording.records.memory import OTHER_FILES


class FilesAction(PlainAction):
    WRITE_TO_A_DISK = "Write them to a disk, or delete each when it has been used. `df -t tmpfs` lists such folders."


@dataclass(frozen=True)
class FilesInMemory(Facts):
    def summary(self) -> str:
        return "Files in tmpfs pile up as the job writes, and they are memory."

    def details(self) -> list[str]:
        return [
            "They are in no process's resident size, but they count toward the job's limit, and stay when it ends.",
            "The folder gained them while this process wrote as much. Which line writes them was not seen.",
        ]


class TmpfsFiles(Kind):
    name = "tmpfs-files"

    def claims(self) -> list[Claim]:
        held = self.evidence.series(lambda point: point.sample.tmpfs.get(OTHER_FILES, 0))
        if not held.last:
            return []
        cause = Cause(self.name, None, "files in tmpfs", FilesInMemory(), FilesAction.WRITE_TO_A_DISK)
        return [Claim(cause=cause, owner="tmpfs", held=held, basis=Basis.SIZED)]
