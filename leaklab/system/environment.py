"""Facts about the machine and the job: its memory limit, its name among workers, and versions."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import leaklab
from leaklab.recording.lines import Record

# Only these are recorded: others may hold secrets.
_ALLOCATOR_VARIABLES = (
    *("MALLOC_ARENA_MAX", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_", "PYTHONMALLOC", "TF_GPU_ALLOCATOR"),
    *("TF_ENABLE_ONEDNN_OPTS", "TF_CPU_ALLOCATOR_USE_BFC", "TF_CPU_BFC_MEM_LIMIT_IN_MB", "TF_FORCE_GPU_ALLOW_GROWTH"),
)
_RANKS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)


def header(mode: str, command: list[str], pid: int, limit: int | None = None) -> Record:
    system = os.uname() if hasattr(os, "uname") else None
    values = {
        "leaklab": leaklab.__version__,
        "python": sys.version.split()[0],
        "platform": f"{system.sysname} {system.machine}" if system else sys.platform,
        "cores": str(os.cpu_count()),
    }
    if mode != "attach":
        values.update({name: os.environ[name] for name in _ALLOCATOR_VARIABLES if name in os.environ})
    return {
        "mode": mode,
        "started": time.time(),
        "pid": pid,
        "host": system.nodename if system else os.environ.get("COMPUTERNAME", ""),
        "command": command,
        "worker": worker_name(os.environ) if mode != "attach" else None,
        "limit": limit or memory_limit(pid),
        "environment": values,
    }


def versions() -> dict[str, str]:
    spaces = {
        name: vars(sys.modules[name]) for name in ("tensorflow", "keras", "tf_keras", "numpy") if sys.modules.get(name)
    }
    return {name: str(space["__version__"]) for name, space in spaces.items() if "__version__" in space}


def worker_name(variables: Mapping[str, str]) -> str | None:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        task = json.loads(variables["TF_CONFIG"])["task"]
        return f"{''.join(filter(str.isalnum, task['type']))}-{int(task.get('index', 0))}"
    for rank, size in _RANKS:
        if variables.get(rank, "").isdecimal() and variables.get(size) != "1":
            return f"rank-{int(variables[rank])}"
    return None


def memory_limit(pid: int, root: Path = Path("/")) -> int:
    """The tightest limit among the process's cgroup and its ancestors, else the machine's memory."""
    try:
        limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    except (AttributeError, ValueError, OSError):
        import psutil

        limits = [psutil.virtual_memory().total]
    for folder in _cgroups(pid, root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits)


def oom_counter(pid: int, root: Path = Path("/")) -> Path | None:
    """The file in which the kernel counts the OOM kills of the process's cgroup, else those of the machine."""
    files = (folder / name for folder in _cgroups(pid, root) for name in ("memory.events", "memory.oom_control"))
    return next((file for file in (*files, root / "proc/vmstat") if oom_kills(file) is not None), None)


def oom_kills(counter: Path | None) -> int | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        return int(dict(map(str.split, counter.read_text().splitlines()))["oom_kill"]) if counter else None
    return None


def _cgroups(pid: int, root: Path) -> Iterator[Path]:
    """Innermost first. In a container the path may be the host's, and then only the mount's own root exists."""
    try:
        lines = (root / f"proc/{pid}/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            mount, inner = root / "sys/fs/cgroup" / ("memory" if controllers else ""), Path(path.lstrip("/"))
            yield from (mount / part for part in (inner, *inner.parents))
