"""Runs small programs to their end, bare or under the real `leaklab` command."""

import json
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LEAKLAB = [sys.executable, "-m", "leaklab"]
# With this variable, the programs of `run_program` run on another interpreter, which needs NumPy.
JOB_PYTHON = os.environ.get("LEAKLAB_JOB_PYTHON")
PATIENCE = 300  # Seconds. No test waits this long unless it fails.

QUIET_TENSORFLOW = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}

_AT_ONCE = 4


@dataclass
class Outcome:
    """What a watched program has left. `result` is the JSON of its diagnosis."""

    process: subprocess.CompletedProcess
    script: Path
    recording: Path
    result: dict | None

    @property
    def top(self):
        assert self.result["findings"], self.process.stderr
        return self.result["findings"][0]

    @property
    def marked_lines(self):
        return marked_lines(self.script.read_text())


def marked_lines(source):
    """The numbers of the lines that end with `# <-`."""
    return [number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# <-")]


def on_the_path(folder):
    """The variable that lets a process import from this folder first."""
    folders = [str(folder), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def write_program(folder, source, name="train.py"):
    script = Path(folder) / name
    script.write_text(textwrap.dedent(source).lstrip("\n"))
    return script


def run_command(folder, words, env=None, timeout=PATIENCE):
    return subprocess.run(
        list(map(str, words)),
        cwd=folder,
        env={**os.environ, **QUIET_TENSORFLOW, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def printed_by(folder, source, env=None):
    """Run a program under plain Python, where it must succeed, and return what it printed."""
    process = run_command(folder, [sys.executable, write_program(folder, source).name], env)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_program(folder, source, *options, env=None, timeout=PATIENCE):
    """Run a program under `leaklab run`."""
    script = write_program(folder, source)
    recording, answer = Path(folder) / "run.leaklab", Path(folder) / "run.json"
    words = [*LEAKLAB, "run", "-o", recording, "--json", answer, *options, *filter(None, [JOB_PYTHON]), script.name]
    process = run_command(folder, words, env, timeout)
    if not answer.exists():
        return Outcome(process, script, recording, None)
    return Outcome(process, script, recording, json.loads(answer.read_text()))


def side_by_side(tmp_path_factory, run, names):
    """Call `run(folder, name)` for each name, a few at a time, and return the finished futures by name.

    It is for programs that mostly wait. Each test takes the result of its own, and so gets only its own error.
    """
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return {name: pool.submit(run, tmp_path_factory.mktemp("job"), name) for name in names}
