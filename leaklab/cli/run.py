"""`leaklab run`: runs a script as Python would, or any command, and diagnoses it."""

from __future__ import annotations

import argparse

from leaklab.cli.shared_options import run_options
from leaklab.model.errors import LeaklabError
from leaklab.supervisor import programs
from leaklab.supervisor.options import Program
from leaklab.supervisor.parent import supervise


def execute(arguments: argparse.Namespace) -> int:
    return supervise(run_options(arguments, _program_of(arguments)))


def _program_of(arguments: argparse.Namespace) -> Program:
    is_module = arguments.module is not None
    words = arguments.script
    if is_module:  # What follows a `--` counts as the script's, even after `-m`.
        words = [*arguments.module, *words]
    if words[:1] == ["--"]:
        words = words[1:]
    if not words:
        raise LeaklabError("run needs a script, a command, or -m and a module")
    if is_module:
        return Program(words[0], tuple(words[1:]), is_module=True)
    return programs.program_of(words)
