"""Every bound on a process's memory: the machine, its cgroups, Slurm's grant and `ulimit -v`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from leaklab.recording.records import Limit
from leaklab.system import cgroups

_KIB = 1024
_MIB = 1024 * _KIB
_NAMED_NUMBER = re.compile(r"^(\w+):?[ \t]+(\d+)", re.MULTILINE)
_ADDRESS_SPACE = re.compile(r"^Max address space +(\d+)", re.MULTILINE)  # The soft limit, which is the one enforced.
_LEADING_NUMBER = re.compile(r"\d{1,15}")

# Each of Slurm's grants, in MiB, with the variables that can tell how many times it is given on this node.
_SLURM_GRANTS = {
    "SLURM_MEM_PER_CPU": ("SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"),
    "SLURM_MEM_PER_GPU": ("SLURM_GPUS_ON_NODE",),
}


def limits_of(pid: int, variables: Mapping[str, str], children: int = 0, root: Path = Path("/")) -> list[Limit]:
    """Return the limits of a process, given its environment and the private bytes of its children."""
    status = _numbers_in(root / f"proc/{pid}/status")
    own = (status.get("RssAnon", 0) + status.get("RssShmem", 0)) * _KIB + children
    machine = _of_the_machine(own, root)
    limits = list(_of_slurm(variables))
    for folder in cgroups.folders(pid, root):
        limits += _of_a_cgroup(folder, own, machine.swap)
    tighter = [limit for limit in limits if limit.bytes < machine.bytes]  # Version 1 writes "none" as a vast number.
    return [*tighter, machine, *_of_the_address_space(pid, root)]


def tightest(limits: list[Limit]) -> int:
    """Return the smallest of the limits on resident memory."""
    return min(limit.bytes for limit in limits if limit.source != "address-space")


def _of_the_machine(own: int, root: Path) -> Limit:
    kibibytes = _numbers_in(root / "proc/meminfo")
    if "MemTotal" not in kibibytes:
        return Limit("machine", _installed_memory())
    total = kibibytes["MemTotal"] * _KIB
    in_use = total - kibibytes.get("MemAvailable", kibibytes["MemTotal"]) * _KIB
    return Limit("machine", total, max(in_use - own, 0), kibibytes.get("SwapFree", 0) * _KIB)


def _installed_memory() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        import psutil

        return psutil.virtual_memory().total


def _of_a_cgroup(folder: Path, own: int, free_swap: int) -> Iterator[Limit]:
    """Yield its limits, by the files of version 2 and of version 1. Cached files give way, and are not counted."""
    counters = _numbers_in(folder / "memory.stat")
    if "anon" in counters:
        in_use = counters["anon"] + counters.get("shmem", 0)
    else:
        in_use = counters.get("total_rss", 0) + counters.get("total_shmem", 0)
    others = max(in_use - own, 0)

    # The hierarchical figure has the limits of ancestors that a container cannot see.
    hard = _number_in(folder / "memory.max") or counters.get("hierarchical_memory_limit")
    hard = hard or _number_in(folder / "memory.limit_in_bytes")
    high = _number_in(folder / "memory.high")
    if not (hard or high):
        return
    swap = min([free_swap, *_swap_allowed(folder, counters)])
    if hard:
        yield Limit("cgroup", hard, others, swap)
    if high:
        yield Limit("cgroup-high", high, others, swap)


def _swap_allowed(folder: Path, counters: dict[str, int]) -> Iterator[int]:
    """Yield each bound on the swap that a cgroup may still take."""
    for ancestor in (folder, *folder.parents):
        most = _number_in(ancestor / "memory.swap.max")
        if most is not None:
            yield max(most - (_number_in(ancestor / "memory.swap.current") or 0), 0)
    if "hierarchical_memsw_limit" in counters:
        most = counters["hierarchical_memsw_limit"] - counters.get("hierarchical_memory_limit", 0)
        yield max(most - counters.get("total_swap", 0), 0)
    if _number_in(folder / "memory.swappiness") == 0:
        yield 0


def _of_slurm(variables: Mapping[str, str]) -> Iterator[Limit]:
    """Yield the job's grant on this node. One of 0 stands for all of the node."""
    mebibytes = _variable(variables, "SLURM_MEM_PER_NODE")
    for grant, counts in _SLURM_GRANTS.items():
        times = next(filter(None, (_variable(variables, name) for name in counts)), 0)
        mebibytes = mebibytes or _variable(variables, grant) * times
    if mebibytes:
        yield Limit("slurm", mebibytes * _MIB)


def _variable(variables: Mapping[str, str], name: str) -> int:
    """Return the number that a variable begins with, as `8(x2)` does, or else 0. `16G` is given in mebibytes."""
    text = variables.get(name, "").upper()
    found = _LEADING_NUMBER.match(text)
    if found is None:
        return 0
    unit = text[found.end() :][:1]
    return int(int(found[0]) * {"K": 1 / 1024, "G": 1024, "T": 1024**2}.get(unit, 1))


def _of_the_address_space(pid: int, root: Path) -> Iterator[Limit]:
    found = _ADDRESS_SPACE.search(_text_of(root / f"proc/{pid}/limits"))
    if found:
        yield Limit("address-space", int(found[1]))


def _numbers_in(file: Path) -> dict[str, int]:
    """Read a file whose lines are each a name and a number."""
    return {name: int(number) for name, number in _NAMED_NUMBER.findall(_text_of(file))}


def _number_in(file: Path) -> int | None:
    """Read a file that holds one number. None if it is absent or says `max`."""
    text = _text_of(file).strip()
    if text.isdigit():
        return int(text)
    return None


def _text_of(file: Path) -> str:
    try:
        return file.read_bytes().decode("ascii", "replace")
    except OSError:
        return ""
