"""Gathers what the first line of a recording says about the machine and the job."""

from __future__ import annotations

import os
import sys
import time

import leaklab
from leaklab.recording.records import Header, Mode
from leaklab.system import job_identity, limits

# Only these are recorded: others may hold secrets.
_ALLOCATOR_VARIABLES = (
    "MALLOC_ARENA_MAX",
    "MALLOC_MMAP_THRESHOLD_",
    "MALLOC_TRIM_THRESHOLD_",
    "PYTHONMALLOC",
    "TF_GPU_ALLOCATOR",
    "TF_ENABLE_ONEDNN_OPTS",
    "TF_CPU_ALLOCATOR_USE_BFC",
    "TF_CPU_BFC_MEM_LIMIT_IN_MB",
    "TF_FORCE_GPU_ALLOW_GROWTH",
)
_LIBRARIES = ("tensorflow", "keras", "tf_keras", "numpy")


def new_header(mode: Mode, command: list[str], pid: int, limit: int | None = None) -> Header:
    """Describe a run that starts now. Without a `limit`, it has the tightest of the system's."""
    header = Header(
        mode=mode,
        started=time.time(),
        pid=pid,
        host=_host(),
        command=command,
        limit=limit or _limit_of_the_system(pid, mode),
        environment=platform_facts(),
    )
    if mode != "attach":  # There the job is another process, with variables of its own.
        header.worker = job_identity.worker_name(os.environ)
        header.environment.update(allocator_variables())
    return header


def platform_facts() -> dict[str, str]:
    """Return the versions of leaklab and Python, the kind of system, and its number of cores."""
    return {
        "leaklab": leaklab.__version__,
        "python": sys.version.split()[0],
        "platform": _platform(),
        "cores": str(os.cpu_count()),
    }


def allocator_variables() -> dict[str, str]:
    """Return those environment variables that change how memory is allocated."""
    return {name: os.environ[name] for name in _ALLOCATOR_VARIABLES if name in os.environ}


def library_versions() -> dict[str, str]:
    """Return the versions of TensorFlow, Keras and NumPy, as far as they have been imported."""
    versions = {}
    for name in _LIBRARIES:
        module = sys.modules.get(name)
        if module and "__version__" in vars(module):
            versions[name] = str(vars(module)["__version__"])
    return versions


def _host() -> str:
    if hasattr(os, "uname"):
        return os.uname().nodename
    return os.environ.get("COMPUTERNAME", "")


def _platform() -> str:
    if hasattr(os, "uname"):
        system = os.uname()
        return f"{system.sysname} {system.machine}"
    return sys.platform


def _limit_of_the_system(pid: int, mode: Mode) -> int | None:
    variables = dict(os.environ)
    if mode == "attach":
        variables.clear()
    try:
        return limits.tightest(limits.limits_of(pid, variables))
    except ImportError:  # Windows tells it only through psutil.
        return None
