"""`leaklab doctor`: says what can be measured in this environment, and how to see more."""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path

from leaklab.cli.doctor import system_checks
from leaklab.cli.doctor.ability import Ability, missing
from leaklab.model.result import SCHEMA
from leaklab.model.safe_text import printable
from leaklab.report.saving import write_json
from leaklab.supervisor import destinations
from leaklab.supervisor.options import OutputOptions
from leaklab.system import header
from leaklab.watcher.cpython.user_code import IMPORTED_FROM

# In a process of its own, since a TensorFlow that does not fit the machine can abort on import.
_TRIAL = """import sys
if sys.path[0] == "": del sys.path[0]
sys.path.append(sys.argv[1])
from leaklab.cli.doctor.tensorflow_checks import write_to
write_to(sys.argv[2])"""
_PATIENCE_SECONDS = 300  # A first import of TensorFlow from a network disk can take minutes.
_LONGEST_LAST_WORDS = 300  # Characters of the last line that a failed trial printed.
_WIDTH = 100  # Columns.


def execute(arguments: argparse.Namespace) -> int:
    output = OutputOptions(json=arguments.json)
    destinations.check_results(output)
    versions, of_tensorflow = _ask_tensorflow()
    environment = {**header.platform_facts(), **header.allocator_variables(), **versions}
    groups = {
        "Process": system_checks.of_the_process(),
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


def _ask_tensorflow() -> tuple[dict[str, str], list[Ability]]:
    """Return the versions of the libraries, and what can be measured of them."""
    with tempfile.TemporaryDirectory(prefix="leaklab-") as folder:
        answer_file = Path(folder) / "answer.json"
        ending = _run_the_trial(answer_file)
        if not answer_file.exists():
            advice = 'See whether python -c "import tensorflow" works.'
            return {}, [missing("TensorFlow", ending, advice)]
        answer = json.loads(answer_file.read_text())
    return answer["versions"], [Ability(**fields) for fields in answer["abilities"]]


def _run_the_trial(answer_file: Path) -> str:
    """Run the checks of TensorFlow, and return what to say if they leave no answer."""
    try:
        child = subprocess.run(
            [sys.executable, "-c", _TRIAL, IMPORTED_FROM, str(answer_file)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
        )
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
