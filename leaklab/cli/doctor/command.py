"""`leaklab doctor`: what can be measured in this environment, and how to see more."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path

from leaklab.cli.doctor import system_checks
from leaklab.cli.doctor.system_checks import Ability
from leaklab.model.result import SCHEMA
from leaklab.model.safe_text import printable
from leaklab.report.saving import write_json
from leaklab.supervisor import outputs
from leaklab.system import environment
from leaklab.watcher.cpython.user_code import IMPORTED_FROM

# In a process of its own, since a TensorFlow that does not fit the machine can abort on import.
_IN_A_CHILD = """import sys
if sys.path[0] == "": del sys.path[0]
sys.path.append(sys.argv[1])
from leaklab.cli.doctor.tensorflow_checks import write_to
write_to(sys.argv[2])"""
_PATIENCE_SECONDS = 300
_WIDTH = 100


def doctor(options: argparse.Namespace) -> int:
    outputs.check_destinations(options)
    versions, of_tensorflow = _ask_tensorflow()
    values = {**environment.header("doctor", [], os.getpid())["environment"], **versions}
    groups = {
        "Process": system_checks.of_the_process(),
        "TensorFlow": of_tensorflow,
        "Extras": system_checks.of_the_extras(),
    }
    print(_text(values, groups))
    if options.json:
        listed = [asdict(ability) for group in groups.values() for ability in group]
        write_json(options.json, {"schema": SCHEMA, "type": "doctor", "environment": values, "abilities": listed})
    return 0


def _ask_tensorflow() -> tuple[dict[str, str], list[Ability]]:
    with tempfile.TemporaryDirectory(prefix="leaklab-") as folder:
        answer = Path(folder) / "answer.json"
        command = [sys.executable, "-c", _IN_A_CHILD, IMPORTED_FROM, str(answer)]
        try:
            child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_SECONDS)
            last_words = "".join(child.stderr.decode(errors="replace").strip().splitlines()[-1:])[:300]
            failure = f"the process that tried it ended with status {child.returncode}. {last_words}".strip()
        except subprocess.TimeoutExpired:
            failure = f"it gave no answer in {_PATIENCE_SECONDS} s"
        if not answer.exists():
            return {}, [Ability("TensorFlow", False, failure, 'See whether python -c "import tensorflow" works.')]
        found = json.loads(answer.read_text())
        return found["versions"], [Ability(**fields) for fields in found["abilities"]]


def _text(values: dict[str, str], groups: dict[str, list[Ability]]) -> str:
    everything = [ability for group in groups.values() for ability in group]
    available = sum(ability.available for ability in everything)
    lines = [
        f"leaklab can measure {available} of these {len(everything)} things here.",
        *textwrap.wrap(", ".join(f"{name}={value}" for name, value in values.items()), _WIDTH),
    ]
    column = max(len(ability.name) for ability in everything) + 2
    for title, group in groups.items():
        lines += ["", title]
        for ability in group:
            start = f"  {'yes' if ability.available else 'no':5}{ability.name:{column}}"
            indent = " " * len(start)
            lines += textwrap.wrap(ability.detail, _WIDTH, initial_indent=start, subsequent_indent=indent) or [start]
            lines += [indent + ability.advice] if ability.advice else []  # Whole, since it may be a command.
    return "\n".join(printable(line.rstrip()) for line in lines)
