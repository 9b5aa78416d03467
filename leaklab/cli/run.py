"""`leaklab run`: runs a program as Python would, and diagnoses it."""

from __future__ import annotations

import argparse
import os
import sys

from leaklab.cli.shared_options import run_options
from leaklab.model.errors import LeaklabError
from leaklab.supervisor.options import Program
from leaklab.supervisor.parent import supervise


def execute(arguments: argparse.Namespace) -> int:
    program = _program_of(arguments)
    if not program.is_module:
        _check_script(program.target)
    return supervise(run_options(arguments, program))


def _program_of(arguments: argparse.Namespace) -> Program:
    is_module = arguments.module is not None
    words = arguments.script
    if is_module:  # What follows a `--` counts as the script's, even after `-m`.
        words = [*arguments.module, *words]
    if words[:1] == ["--"]:
        words = words[1:]
    if not words:
        raise LeaklabError("run needs a script, or -m and a module")
    return Program(words[0], tuple(words[1:]), is_module)


def _check_script(path: str) -> None:
    """Refuse a script that Python could not run, with a hint at the usual slips."""
    if not os.path.exists(path):
        complaint = f"cannot open {path}: no such file"
        if os.path.basename(path).startswith("python"):
            complaint += "; leave out `python`, and give the script"
        raise LeaklabError(complaint)
    if os.path.samefile(path, sys.executable):
        raise LeaklabError(f"{path} is Python itself; leave it out, and give the script")
    if not os.access(path, os.R_OK):
        raise LeaklabError(f"cannot open {path}: permission denied")
    if path.endswith(".ipynb"):
        way_out = "open it, and use %load_ext leaklab and %%leaklab there"
        raise LeaklabError(f"{path} is a notebook; {way_out}")
