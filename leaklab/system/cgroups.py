"""What the kernel's control groups tell: which ones a process is in, and the OOM kills."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

# As version 2 and as version 1 names it.
_COUNTER_FILES = ("memory.events", "memory.oom_control")


def oom_counter(pid: int, root: Path = Path("/")) -> Path | None:
    """Find the file that counts the OOM kills of the process's cgroup, or else of the machine."""
    files = [folder / name for folder in folders(pid, root) for name in _COUNTER_FILES]
    for file in (*files, root / "proc/vmstat"):
        if oom_kills(file) is not None:
            return file
    return None


def oom_kills(counter: Path | None) -> int | None:
    """Read the number of OOM kills from such a file."""
    if counter is None:
        return None
    try:
        counts = dict(map(str.split, counter.read_text().splitlines()))
        return int(counts["oom_kill"])
    except (OSError, ValueError, KeyError):
        return None


def folders(pid: int, root: Path) -> Iterator[Path]:
    """Yield the folders of the process's memory cgroups, innermost first.

    In a container the path may be the host's, and then only the mount's own root exists.
    """
    try:
        lines = (root / f"proc/{pid}/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2 has one tree for all.
            mount = root / "sys/fs/cgroup"
        elif "memory" in controllers.split(","):
            mount = root / "sys/fs/cgroup/memory"
        else:
            continue
        innermost = Path(path.lstrip("/"))
        for folder in (innermost, *innermost.parents):
            yield mount / folder
