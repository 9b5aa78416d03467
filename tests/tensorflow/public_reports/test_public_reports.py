"""Public reports of memory trouble, rebuilt as small programs. Each names its source, and ends the lines that are
fair to name first with `# blame`. Verdicts, kinds and lines are model-labelled, from runs on TensorFlow 2.22."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.running import PATIENCE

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


def blamed_lines(program: Path) -> list[tuple[str, int]]:
    lines = enumerate(program.read_text().splitlines(), 1)
    return [(program.name, number) for number, line in lines if line.endswith("# blame")]


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.py")), ids=lambda program: program.stem)
def test_report_is_diagnosed(program: Path, tmp_path: Path) -> None:
    verdict, kind = ANSWERS[program.stem]
    options = ["--json", "result.json", "--on-stall", "stop"]
    status = 0
    if verdict == "stall":
        options += ["--stall-after", "3"]
        status = STALL_STATUS
    process = subprocess.run(
        [sys.executable, "-m", "leaklab", "run", *options, str(program)],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )

    assert process.returncode == status, process.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["verdict"] == verdict, process.stderr
    if kind:
        finding = result["findings"][0]
        assert finding["kind"] == kind, process.stderr
        assert (Path(finding["file"] or "").name, finding["line"]) in blamed_lines(program), process.stderr
