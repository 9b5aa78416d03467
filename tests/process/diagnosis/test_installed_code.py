"""A job whose logic is in an installed package, however that is started."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.running import LEAKLAB, marked_lines, on_the_path, run_command, side_by_side, write_program

TRAINER = """
import time

scores = []


def train():
    for step in range(300):
        scores.append(bytearray(400_000))  # <-
        time.sleep(0.015)


class Trainer:
    def __init__(self):
        self.history = []

    def fit(self):
        for batch in [bytes(8)] * 300:
            self.history.append(bytearray(400_000))  # <-
            time.sleep(0.02)
""".lstrip("\n")
IN_A_GLOBAL, IN_AN_ATTRIBUTE = marked_lines(TRAINER)

# It is on no list of launchers, and has more frames and loops around the user's than are searched.
LAUNCHER = """
import runpy, sys

def main(depth=6):
    for attempt in range(1):
        if depth:
            return main(depth - 1)
        runpy.run_path(sys.argv[1], run_name="__main__")
"""
OWN_LOOP = """
import time
kept = []
for step in range(300):
    kept.append(bytearray(400_000))
    time.sleep(0.015)
"""
ENTRY_POINT = """#!{python}
import sys
from {module} import {function}
if __name__ == "__main__":
    sys.exit({function}())
"""
CALL = "import tagger.loop\nscores = []\nscores.append(0)\ntagger.loop.train()\n"

COMMANDS = {
    "console script": ["bin/tagger"],
    "console script in a shell": ["sh", "-c", "bin/tagger; true"],
    "included": ["--include", "tagger", "call.py"],
    "called": ["call.py"],
    "called, with no counter": ["fit.py"],
    "launcher": ["bin/starter", "own_loop.py"],
}


def diagnose(folder, name):
    package = folder / "site-packages" / "tagger"
    package.mkdir(parents=True)
    write_program(package, "", "__init__.py")
    write_program(package, TRAINER, "loop.py")
    write_program(package.parent, LAUNCHER, "starter.py")
    write_program(folder, OWN_LOOP, "own_loop.py")
    write_program(folder, CALL, "call.py")
    write_program(folder, "from tagger.loop import Trainer\nTrainer().fit()\n", "fit.py")
    (folder / "bin").mkdir()
    for script, module, function in [("tagger", "tagger.loop", "train"), ("starter", "starter", "main")]:
        text = ENTRY_POINT.format(python=sys.executable, module=module, function=function)
        write_program(folder / "bin", text, script).chmod(0o755)
    process = run_command(folder, [*LEAKLAB, "run", "--json", "run.json", *COMMANDS[name]], on_the_path(package.parent))
    assert process.returncode == 0, process.stderr
    return json.loads((folder / "run.json").read_text())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return side_by_side(tmp_path_factory, diagnose, COMMANDS)


def place_of(finding):
    return Path(finding["file"]).name, finding["line"]


@pytest.mark.parametrize("name", ["console script", "console script in a shell", "included"])
def test_the_lines_of_the_program_are_the_users(results, name):
    result = results[name].result()
    top = result["findings"][0]

    assert (top["holder"], place_of(top)) == ("tagger.loop.scores", ("loop.py", IN_A_GLOBAL))
    assert result["step_clock"].partition(" in ")[0] == f"the loop at loop.py:{IN_A_GLOBAL - 1}"
    assert "library" not in top["facts"]


@pytest.mark.parametrize(
    ("name", "own", "inside"),
    [("called", ("call.py", 4), IN_A_GLOBAL), ("called, with no counter", ("fit.py", 2), IN_AN_ATTRIBUTE)],
)
def test_a_librarys_memory_has_both_lines(results, name, own, inside):
    top = results[name].result()["findings"][0]

    assert place_of(top) == own
    assert (top["facts"]["library"], top["facts"]["library_line"]) == ("tagger", inside)
    assert f"installed package tagger, which adds to it at loop.py:{inside}" in top["evidence"][0]


def test_a_librarys_loop_makes_the_steps(results):
    result = results["called"].result()

    assert result["step_clock"] == f"the loop at loop.py:{IN_A_GLOBAL - 1}, called from call.py:4"
    assert result["bytes_per_step"] == pytest.approx(400_000, rel=0.1)


def test_a_launcher_does_not_push_the_users_lines_out(results):
    result = results["launcher"].result()

    assert result["step_clock"] == "the loop at own_loop.py:3"
    assert place_of(result["findings"][0]) == ("own_loop.py", 4)
