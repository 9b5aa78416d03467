"""`leaklab run` and `leaklab demo`."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys

from leaklab.model.errors import LeaklabError
from leaklab.supervisor.messages import Announcer
from leaklab.supervisor.output_paths import Reservation
from leaklab.supervisor.parent import Job, Supervisor
from leaklab.system import environment, switches

_DEMO_PATIENCE = 5.0


def run(options: argparse.Namespace) -> int:
    is_module = options.module is not None
    words = [*options.module, *options.script] if is_module else options.script
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        raise LeaklabError("run needs a script, or -m and a module")
    if not is_module:
        _check_script(words[0])
    return _supervise(options, words[0], is_module, words[1:])


def demo(options: argparse.Namespace) -> int:
    from leaklab.demos import DEMOS

    if options.list:
        print("\n".join(f"{name:15}{listed.description}" for name, listed in DEMOS.items()))
        return 0
    if options.name not in DEMOS:
        raise LeaklabError(f"there is no demo {options.name!r}; choose from {', '.join(DEMOS)}")
    if importlib.util.find_spec("tensorflow") is None:
        raise LeaklabError('the demos need TensorFlow; in the clone, run: pip install ".[tensorflow]"')
    chosen = DEMOS[options.name]
    print(f"leaklab: {chosen.description}{', fixed' if options.fixed else ''}.", file=sys.stderr)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    options.stall_after = options.stall_after or _DEMO_PATIENCE
    options.on_stall = options.on_stall or "stop"
    return _supervise(options, str(chosen.path), False, ["--fixed"] if options.fixed else [])


def _check_script(path: str) -> None:
    if not os.path.exists(path):
        hint = "; leave out `python`, and give the script" if os.path.basename(path).startswith("python") else ""
        raise LeaklabError(f"cannot open {path}: no such file{hint}")
    if os.path.samefile(path, sys.executable):
        raise LeaklabError(f"{path} is Python itself; leave it out, and give the script")
    if not os.access(path, os.R_OK):
        raise LeaklabError(f"cannot open {path}: permission denied")
    if path.endswith(".ipynb"):
        raise LeaklabError(f"{path} is a notebook; open it, and use %load_ext leaklab and %%leaklab there")


def _supervise(options: argparse.Namespace, target: str, is_module: bool, arguments: list[str]) -> int:
    name = target if is_module else os.path.splitext(os.path.basename(os.path.abspath(target)))[0]
    without = switches.from_the_environment() | switches.checked(options.without)
    without |= switches.UNSAFE if options.safe else frozenset()
    reservation = Reservation(options, name, environment.worker_name(os.environ), [] if is_module else [target])
    announcer = Announcer(reservation.recording, options)
    for remark in reservation.remarks:
        announcer.say(remark)
    if options.allocator_stats:
        os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"
    job = Job(
        target=target,
        is_module=is_module,
        arguments=arguments,
        recording=reservation.recording.path,
        limit=options.limit,
        stall_after=options.stall_after,
        steps=options.steps,
        on_stall=options.on_stall or "report",
        without=sorted(without),
        redact=options.redact,
    )
    return Supervisor(job, reservation.recording, announcer).run()
