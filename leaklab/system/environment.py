"""The earlier names of what is now in `cgroups`, `job_identity` and `header`."""

from __future__ import annotations

from typing import Any

from leaklab.recording.records import Json, to_json
from leaklab.system.cgroups import memory_limit, oom_counter, oom_kills
from leaklab.system.header import library_versions as versions
from leaklab.system.header import new_header
from leaklab.system.job_identity import worker_name

__all__ = ["header", "memory_limit", "oom_counter", "oom_kills", "versions", "worker_name"]


def header(mode: Any, command: list[str], pid: int, limit: int | None = None) -> Json:
    written = to_json(new_header(mode, command, pid, limit))
    return {key: value for key, value in written.items() if key not in ("format", "version", "without")}
