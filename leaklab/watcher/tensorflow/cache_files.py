"""The files of `Dataset.cache(filename)`, where they lie in memory."""

from __future__ import annotations

import os
import re

from leaklab.system import tmpfs


class CacheFiles:
    """Sizes each cache in tmpfs. Its files outlive the dataset, so they are followed for the rest of the run."""

    _MOST = 40  # Keeps each sample cheap.

    def __init__(self) -> None:
        self._stage_by_path: dict[str, int] = {}
        self.mounts: set[str | None] = set()  # Those in which the caches lie.

    def follow(self, path: str, stage_id: int) -> None:
        """Count a cache's files with this stage, unless an earlier pipeline has the same cache."""
        path = os.path.abspath(path)
        if path not in self._stage_by_path and len(self._stage_by_path) < self._MOST:
            self._stage_by_path[path] = stage_id
            self.mounts.add(tmpfs.mount_of(path))

    def bytes_by_stage(self) -> dict[int, int]:
        sizes: dict[int, int] = {}
        for path, stage_id in list(self._stage_by_path.items()):
            folder, prefix = os.path.split(path)
            # The first pass writes numbered shards, and renames them when it ends.
            names = re.compile(rf"{re.escape(prefix)}(_\d+\.(?=.*tempstate)|\.)(data-\d|index)")
            sizes[stage_id] = sizes.get(stage_id, 0) + tmpfs.bytes_of_files(folder, names)
        return sizes
