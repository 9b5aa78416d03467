"""The job's process: the command that starts it, waiting for it, and killing it."""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterable

from leaklab.supervisor.options import RunOptions
from leaklab.watcher.cpython.user_code import IMPORTED_FROM
from leaklab.watcher.session import handing_over

LAUNCHER = "leaklab.watcher.session.launcher"

# It runs in the job's interpreter, so it must be valid on Python 3.7.
# `-c` puts the working folder first on the path, where the program's own folder belongs.
# Only leaklab is taken from the supervisor's folder: what is installed beside it may be for another Python.
_BOOTSTRAP = f"""import sys
if sys.path[0] == "": del sys.path[0]
before = set(sys.modules)
import importlib.machinery, importlib.util
spec = importlib.machinery.PathFinder.find_spec("leaklab", [sys.argv.pop(1)])
sys.modules["leaklab"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["leaklab"])
from {LAUNCHER} import main
main(before)"""


def command(options: RunOptions, recording: str, status: str, stacks: str) -> list[str]:
    """Return the command line that runs the program under the watcher, given its three files."""
    if options.program.is_command:
        return [options.program.target, *options.program.arguments]
    # The fields of the launcher's `Settings`. Importing that would load the whole watcher here.
    settings = {
        "target": options.program.target,
        "is_module": options.program.is_module,
        "recording": recording,
        "limit": options.output.limit,
        "total_steps": options.output.total_steps,
        "include": list(options.include),
        "stall_after": options.stall_after,
        "steps": options.steps,
        "on_stall": options.on_stall,
        "without": sorted(options.without),
        "redact": options.output.redact,
        "status": status,
        "stacks": stacks,
    }
    python = options.program.python or [sys.executable, *_interpreter_flags()]
    launcher = ["-c", _BOOTSTRAP, IMPORTED_FROM, json.dumps(settings, ensure_ascii=False)]
    return [*python, *launcher, *options.program.arguments]


def environment(options: RunOptions, recording: str, mailbox: str, headcount: str) -> dict[str, str]:
    """Return the job's environment, through which every Python in it gets the watcher."""
    if "children" in options.without and not options.program.is_command:
        return handing_over.environment_without(os.environ)
    settings = handing_over.JobSettings(
        recording=recording,
        mailbox=mailbox,
        headcount=headcount,
        limit=options.output.limit,
        total_steps=options.output.total_steps,
        include=list(options.include),
        steps=options.steps,
        stall_after=options.stall_after,
        without=sorted(options.without),
        redact=options.output.redact,
    )
    return handing_over.environment_with(settings, os.environ)


def _interpreter_flags() -> list[str]:
    """Return the flags that this Python was started with, such as `-O` and `-u`."""
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    if getattr(sys.__stdout__, "write_through", False):
        flags.append("-u")
    return flags


def wait(process: subprocess.Popen[bytes], seconds: float) -> None:
    """Wait until the process ends, or at most for so long.

    `Popen.wait` wakes twenty times a second, which a job that fills every core pays for.
    """
    if process.returncode is not None:
        return
    try:
        descriptor = os.pidfd_open(process.pid)
    except (AttributeError, OSError):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        return
    ending = select.poll()
    ending.register(descriptor)
    ending.poll(1000 * seconds)
    os.close(descriptor)


def kill_with_children(process: subprocess.Popen[bytes], known: Iterable[int]) -> None:
    """Kill the job. Its children would otherwise stay for ever, and keep its output open.

    Among the `known` pids are those whose parent has ended.
    """
    import psutil

    children = []
    with contextlib.suppress(psutil.Error, OSError):
        children = psutil.Process(process.pid).children(recursive=True)
    for pid in set(known).difference(child.pid for child in children):
        with contextlib.suppress(psutil.Error):
            children.append(psutil.Process(pid))
    process.kill()
    for child in children:
        with contextlib.suppress(psutil.Error):
            # The tracker of multiprocessing frees shared memory, and then ends by itself.
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
    process.wait()
