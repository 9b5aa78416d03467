"""`leaklab demo`: runs and diagnoses a bundled reproduction."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import os
import sys

from leaklab.cli.shared_options import run_options
from leaklab.demos import DEMOS, Demo
from leaklab.model.errors import LeaklabError
from leaklab.supervisor.options import Program
from leaklab.supervisor.parent import supervise

_STALL_AFTER_SECONDS = 5.0  # Nobody wants to wait a minute for the demo of a stall.


def execute(arguments: argparse.Namespace) -> int:
    if arguments.list:
        for name, listed in DEMOS.items():
            print(f"{name:15}{listed.description}")
        return 0

    demo = _runnable_demo(arguments.name)
    if arguments.fixed:
        program = Program(str(demo.path), ("--fixed",))
        print(f"leaklab: {demo.description}, fixed.", file=sys.stderr)
    else:
        program = Program(str(demo.path))
        print(f"leaklab: {demo.description}.", file=sys.stderr)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    options = dataclasses.replace(
        run_options(arguments, program),
        stall_after=arguments.stall_after or _STALL_AFTER_SECONDS,
        on_stall=arguments.on_stall or "stop",
    )
    return supervise(options)


def _runnable_demo(name: str) -> Demo:
    if name not in DEMOS:
        raise LeaklabError(f"there is no demo {name!r}; choose from {', '.join(DEMOS)}")
    if importlib.util.find_spec("tensorflow") is None:
        way_out = 'in the clone, run: pip install ".[tensorflow]"'
        raise LeaklabError(f"the demos need TensorFlow; {way_out}")
    return DEMOS[name]
