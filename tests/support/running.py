"""Runs small programs under the real `leaklab` command."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

LEAKLAB = [sys.executable, "-m", "leaklab"]
QUIET_TENSORFLOW = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


@dataclass
class Outcome:
    process: subprocess.CompletedProcess
    script: Path
    recording: Path
    result: dict | None

    @property
    def top(self):
        return self.result["findings"][0]

    @property
    def marked_lines(self):
        """The lines of the program that end with `# <-`."""
        lines = self.script.read_text().splitlines()
        return [number for number, line in enumerate(lines, 1) if line.endswith("# <-")]


def write_program(folder, source, name="train.py"):
    script = Path(folder) / name
    script.write_text(textwrap.dedent(source).lstrip("\n"))
    return script


def run_program(folder, source, *options, env=None, timeout=300):
    script, recording, result = write_program(folder, source), Path(folder) / "run.leaklab", Path(folder) / "run.json"
    process = subprocess.run(
        [*LEAKLAB, "run", "-o", recording, "--json", result, *options, script.name],
        cwd=folder,
        env={**os.environ, **QUIET_TENSORFLOW, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    return Outcome(process, script, recording, json.loads(result.read_text()) if result.exists() else None)
