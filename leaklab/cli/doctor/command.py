"""`leaklab doctor`: says what can be measured in this environment, and how to see more."""

from __future__ import annotations

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path

from leaklab.cli.doctor import system_checks, tensorflow_checks
from leaklab.cli.doctor.ability import Ability, missing
from leaklab.cli.doctor.trial import Outcome
from leaklab.model.errors import LeaklabError
from leaklab.model.result import SCHEMA
from leaklab.model.safe_text import printable
from leaklab.recording.reader import read
from leaklab.report.saving import write_json
from leaklab.supervisor import destinations, interpreters
from leaklab.supervisor.options import OutputOptions
from leaklab.watcher.cpython.user_code import IMPORTED_FROM

# Only leaklab is taken from its folder: what is installed beside it may be for another Python.
_TRIAL = """import importlib.machinery, importlib.util, sys
if sys.path[0] == "": del sys.path[0]
spec = importlib.machinery.PathFinder.find_spec("leaklab", [sys.argv.pop(1)])
sys.modules["leaklab"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["leaklab"])
from leaklab.cli.doctor.trial import main
main(*sys.argv[1:])"""
_PATIENCE_SECONDS = 300  # A first import of TensorFlow from a network disk can take minutes.
_LONGEST_LAST_WORDS = 300  # Characters of the last line that a failed trial printed.
_WIDTH = 100  # Columns.


def execute(arguments: argparse.Namespace) -> int:
    output = OutputOptions(json=arguments.json)
    destinations.check_results(output)
    outcome, of_tensorflow = _try(_usable_python(arguments.python))
    environment = outcome.environment
    groups = {
        "Process": outcome.of_the_process,
        "TensorFlow": of_tensorflow,
        "Extras": system_checks.of_the_extras(),
    }
    print(_text(environment, groups))
    if output.json:
        answer = {
            "schema": SCHEMA,
            "type": "doctor",
            "environment": environment,
            "abilities": [asdict(ability) for ability in _all_of(groups)],
        }
        write_json(output.json, answer)
    return 0


def _usable_python(name: str | None) -> str:
    """Return the interpreter to check, if the watcher can run on it."""
    if name is None:
        return sys.executable
    python = shutil.which(name)
    if python is None:
        raise LeaklabError(f"cannot run {name}: it is not a program")
    if not interpreters.can_run_the_launcher(python):
        raise LeaklabError(
            f"{name} is not a Python of version 3.7 or later, or is a wrapper around one; "
            "a job on an older Python is watched from outside, as `leaklab attach` does"
        )
    return python


def _try(python: str) -> tuple[Outcome, list[Ability]]:
    """Return what the trial found on a Python, and what can be measured of its TensorFlow."""
    with tempfile.TemporaryDirectory(prefix="leaklab-") as folder:
        outcome_file = Path(folder) / "outcome.json"
        recording = Path(folder) / "trial.leaklab"
        ending = _run_the_trial([python, "-c", _TRIAL, IMPORTED_FROM, str(outcome_file), str(recording)])
        if not outcome_file.exists():
            raise LeaklabError(f"the watcher does not start on {python}: {ending}")
        outcome = Outcome.read(outcome_file)
        if not outcome.has_tensorflow:
            return outcome, [_not_installed(python)]
        if not outcome.of_the_counters:
            return outcome, [missing("TensorFlow", ending, 'See whether python -c "import tensorflow" works.')]
        return outcome, tensorflow_checks.of_the_trial(outcome, read(str(recording)))


def _not_installed(python: str) -> Ability:
    consequence = "not installed. report, compare, explain and attach work without it, "
    consequence += "and so does run, on other programs."
    if python != sys.executable:
        return missing("TensorFlow", consequence)
    advice = 'Pass --python with the interpreter of your job, or in the clone, run: pip install ".[tensorflow]"'
    return missing("TensorFlow", consequence, advice)


def _run_the_trial(command: list[str]) -> str:
    """Run it, and return what to say if it does not come to its end."""
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it gave no answer in {_PATIENCE_SECONDS} s"
    ending = f"the process that tried it ended with status {child.returncode}."
    printed = child.stderr.decode(errors="replace").strip().splitlines()
    if printed:
        ending += f" {printed[-1][:_LONGEST_LAST_WORDS]}"
    return ending.strip()


def _all_of(groups: dict[str, list[Ability]]) -> list[Ability]:
    return list(itertools.chain.from_iterable(groups.values()))


def _text(environment: dict[str, str], groups: dict[str, list[Ability]]) -> str:
    abilities = _all_of(groups)
    available = sum(ability.available for ability in abilities)
    facts = ", ".join(f"{name}={value}" for name, value in environment.items())
    lines = [f"leaklab can measure {available} of these {len(abilities)} things here."]
    lines += textwrap.wrap(facts, _WIDTH)
    name_width = max(len(ability.name) for ability in abilities)
    for title, group in groups.items():
        lines += ["", title]
        for ability in group:
            lines += _lines_of(ability, name_width)
    return "\n".join(printable(line.rstrip()) for line in lines)


def _lines_of(ability: Ability, name_width: int) -> list[str]:
    """Lay out one row of the table."""
    answer = "no"
    if ability.available:
        answer = "yes"
    start = f"  {answer:5}{ability.name:{name_width}}  "
    indent = " " * len(start)
    lines = textwrap.wrap(ability.detail, _WIDTH, initial_indent=start, subsequent_indent=indent)
    if not lines:
        lines = [start]
    if ability.advice:
        lines.append(indent + ability.advice)  # Whole, since it may be a command.
    return lines
