"""Whole runs on an old TensorFlow: the demos, and programs with sessions."""

import json
from pathlib import Path

import pytest

from leaklab.demos import DEMOS
from leaklab.recording.reader import read
from tests.support.running import LEAKLAB, marked_lines, run_command

PROGRAMS = Path(__file__).parent / "programs"
STOP_AT_A_STALL = ["--stall-after", "3", "--on-stall", "stop"]


def answer_of(folder, command, *words):
    process = run_command(folder, [*LEAKLAB, command, "--json", "answer.json", *words])
    assert (folder / "answer.json").exists(), process.stderr
    return json.loads((folder / "answer.json").read_text())


def diagnose(folder, python, script, verdict):
    options = []
    if verdict == "stall":
        options = STOP_AT_A_STALL
    result = answer_of(folder, "run", *options, python, script)
    assert result["verdict"] == verdict, result["summary"]
    return result["findings"][0]


@pytest.fixture(scope="module")
def doctors_answer(python, tmp_path_factory):
    return answer_of(tmp_path_factory.mktemp("doctor"), "doctor", "--python", python)


def test_doctor_checks_that_interpreter(doctors_answer):
    available = {ability["name"] for ability in doctors_answer["abilities"] if ability["available"]}
    assert {"steps", "traces", "tf.data stages"} <= available
    assert not {"bytes in each stage", "cached kernels"} & available


@pytest.mark.parametrize(
    ("name", "verdict", "kind", "code"),
    [
        ("container", "leak", "python-container", "self.snapshots.append(kernel)"),
        ("retrace", "leak", "retrace", "@tf.function"),
        ("dataset-cache", "bounded", "dataset-cache", "decoded.cache()"),
        ("eval-spike", "spike", "phase-spike", "eval_step(batch)"),
        ("stall", "stall", "starved-input", "inbox.put(float(record))"),
    ],
)
def test_a_demo(python, doctors_answer, name, verdict, kind, code, tmp_path):
    if name != "container" and doctors_answer["environment"]["tensorflow"].startswith("1."):
        pytest.skip("the demo needs eager execution")
    script = DEMOS[name].path
    top = diagnose(tmp_path, python, script, verdict)
    assert top["kind"] == kind
    assert code in script.read_text().splitlines()[top["line"] - 1]


@pytest.mark.parametrize(
    ("name", "verdict", "kind"),
    [
        ("adds_ops.py", "leak", "graph-growth"),
        ("estimator_cache.py", "bounded", "dataset-cache"),
        ("reader_ends.py", "stall", "starved-input"),
    ],
)
def test_a_program_with_a_session(python, doctors_answer, name, verdict, kind, tmp_path):
    if not doctors_answer["environment"]["tensorflow"].startswith("1."):
        pytest.skip("sessions are tried on TensorFlow 1")
    script = PROGRAMS / name
    top = diagnose(tmp_path, python, script, verdict)
    assert (top["kind"], [top["line"]]) == (kind, marked_lines(script.read_text()))


def test_slims_steps_are_its_updates(python, doctors_answer, tmp_path):
    if not doctors_answer["environment"]["tensorflow"].startswith("1."):
        pytest.skip("slim is part of TensorFlow 1")
    result = answer_of(tmp_path, "run", "-o", "run.leaklab", python, PROGRAMS / "slim_loop.py")
    assert result["phases"]["train"] == result["steps"] == 20
    weights_and_averages = 2 * 40 * 250 * 4
    assert read(str(tmp_path / "run.leaklab")).buildings[-1].variable_bytes == weights_and_averages + 8
