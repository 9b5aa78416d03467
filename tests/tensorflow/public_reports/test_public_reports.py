"""Public reports of memory trouble, rebuilt as small programs. Each names its source, and ends the lines that are
fair to name first with `# blame`. Verdicts, kinds and lines are model-labelled, from runs on TensorFlow 2.22."""

from pathlib import Path

import pytest

from tests.support.running import run_program

PROGRAMS = Path(__file__).with_name("programs")
STALL_STATUS = 3
ANSWERS = {
    "cache_of_decoded_images": ("bounded", "dataset-cache"),
    "evaluation_as_one_batch": ("spike", "phase-spike"),
    "large_shuffle_buffer": ("bounded", "dataset-buffer"),
    "py_function_in_eager_layer": ("leak", "kernel-cache"),
    "queue_runners_not_started": ("stall", "starved-input"),
    "random_op_after_seed": ("leak", "kernel-cache"),
    "serving_variable_lengths": ("leak", "retrace"),
    "softmax_added_per_call": ("leak", "graph-growth"),
    "summary_figures_left_open": ("leak", "python-container"),
    "tensor_to_numpy_in_loop": ("steady", None),
}
# Other tests run their kinds under `leaklab run`, so these are spared an import of TensorFlow.
IN_A_WATCH = {"evaluation_as_one_batch", "random_op_after_seed", "serving_variable_lengths", "tensor_to_numpy_in_loop"}
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}  # As most users have it.


def check(name, run, status=0):
    verdict, kind = ANSWERS[name]
    said = run.process.stderr
    assert (run.process.returncode, run.result["verdict"]) == (status, verdict), said
    if kind is None:
        return
    assert (run.top["kind"], run.top["file"]) == (kind, str(run.script)), said
    assert run.script.read_text().splitlines()[run.top["line"] - 1].endswith("# blame"), said


def source_of(name):
    return (PROGRAMS / f"{name}.py").read_text()


@pytest.mark.parametrize("name", sorted({program.stem for program in PROGRAMS.glob("*.py")} - IN_A_WATCH))
def test_under_the_command(name, tmp_path):
    options = ["--on-stall", "stop"]
    status = 0
    if ANSWERS[name][0] == "stall":
        options += ["--stall-after", "3"]
        status = STALL_STATUS
    check(name, run_program(tmp_path, source_of(name), *options, env=ONEDNN), status)


@pytest.mark.parametrize("name", sorted(IN_A_WATCH))
def test_in_a_watch(name, preloaded_with_onednn, tmp_path):
    check(name, preloaded_with_onednn.watch(tmp_path, source_of(name)))
