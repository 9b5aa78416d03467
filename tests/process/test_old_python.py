"""All that runs inside the job needs only the standard library of Python 3.7.

These tests run when LEAKLAB_OLD_PYTHON names such an interpreter.
"""

import json
import os
from pathlib import Path

import pytest

import leaklab
from tests.support.recordings import header_of, records
from tests.support.running import LEAKLAB, marked_lines, run_command, write_program
from tests.unit.test_imports import FILES, MODULES, is_in, reached_from

OLD_PYTHON = os.environ.get("LEAKLAB_OLD_PYTHON")

pytestmark = pytest.mark.skipif(not OLD_PYTHON, reason="LEAKLAB_OLD_PYTHON names no interpreter")

LEAKING = """
    import subprocess, sys, threading, leaklab

    class Trainer:
        def __init__(self):
            self.history = []

    def main():
        trainer = Trainer()
        threading.Thread(target=len, args=[()]).start()
        subprocess.run([sys.executable, "-c", ""])
        for step in range(300):
            trainer.history.append(b"x" * 300_000 + bytes(step))  # <-
            leaklab.step()
        print("done")

    main()
"""


def run_on_the_old_python(folder, code, *arguments):
    """Run code that has nothing to import but leaklab and the standard library."""
    finding_leaklab = f"import sys; sys.path.append({str(Path(leaklab.__file__).parents[1])!r})\n"
    process = run_command(folder, [OLD_PYTHON, "-I", "-S", "-B", "-c", finding_leaklab + code, *arguments])
    assert (process.returncode, process.stderr) == (0, ""), process.stderr
    return process.stdout


def test_every_module_that_the_watcher_leads_to_is_imported(tmp_path):
    modules = {module for module in MODULES if is_in(module, "watcher")} | (reached_from("watcher").keys() & FILES)

    printed = run_on_the_old_python(tmp_path, "print(len(list(map(__import__, sys.argv[1:]))))", *modules)

    assert int(printed) == len(modules) > 50


@pytest.mark.parametrize("redact", [False, True])
def test_a_leak_that_is_recorded_there_is_diagnosed_here(redact, tmp_path):
    script = write_program(tmp_path, LEAKING)
    recording = tmp_path / "run.leaklab"
    settings = {
        "target": script.name,
        "is_module": False,
        "recording": str(recording),
        "status": os.devnull,
        "stacks": os.devnull,
        "limit": None,
        "steps": None,
        "total_steps": None,
        "stall_after": None,
        "on_stall": "report",
        "without": [],
        "include": [],
        "redact": redact,
    }
    launching = "before = set(sys.modules); from leaklab.watcher.session.launcher import main; main(before)"

    assert run_on_the_old_python(tmp_path, launching, json.dumps(settings)) == "done\n"

    result = leaklab.load(recording).result
    top = result.findings[0]
    assert (result.verdict, result.steps, top.holder) == ("leak", 300, "trainer.history")
    assert [top.line] == marked_lines(script.read_text())
    assert header_of(recording)["environment"]["python"].startswith("3.7.")
    assert {group["kind"] for group in records(recording, "group")} == {"threads", "processes"}
    assert [end["how"] for end in records(recording, "end")] == ["exit"]
    switched_off = [note for note in result.notes if "probe is switched off" in note]
    assert all("it needs psutil" in note for note in switched_off), switched_off


def test_a_script_has_its_name_as_typed_and_is_found_after_it_changes_folder(tmp_path):
    script = write_program(tmp_path, "\n    import os; print(__file__); os.chdir('/')" + LEAKING)

    process = run_command(tmp_path, [*LEAKLAB, "run", "-o", "run.leaklab", OLD_PYTHON, script.name])

    assert process.stdout == "train.py\ndone\n", process.stderr
    top = leaklab.load(tmp_path / "run.leaklab").result.findings[0]
    assert (top.file, [top.line]) == (str(script), marked_lines(script.read_text()))


def test_the_error_that_ended_a_thread_is_told_at_a_stall(tmp_path):
    source = """
        import queue, threading, leaklab

        def read():
            for record in ["1"] * 50 + ["n/a"]:
                inbox.put(float(record))

        inbox = queue.Queue(1)
        threading.Thread(target=read).start()
        while inbox.get():
            leaklab.step()
    """
    stopping = ["--stall-after", "1", "--on-stall", "stop"]

    process = run_command(tmp_path, [*LEAKLAB, "run", *stopping, OLD_PYTHON, write_program(tmp_path, source)])

    assert "ValueError" in process.stderr.partition(" leaklab -")[2], process.stderr
