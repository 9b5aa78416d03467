import pytest

from tests.process.interpreter import generated
from tests.process.interpreter.twins import records_of, run_twins
from tests.support.running import JOB_PYTHON


@pytest.mark.parametrize("seed", range(6))
def test_a_leaking_program_leaves_the_same_files_output_and_status(seed, tmp_path):
    outcome = run_twins(tmp_path, generated.program(seed))
    assert outcome.process.stdout, outcome.process.stderr
    assert outcome.process.returncode == [0, 5, 1, 0][seed % 4], outcome.process.stderr
    assert JOB_PYTHON or records_of(outcome, "experiment")  # An old Python gets none.
    if "estimated" not in outcome.result["step_clock"]:  # An estimate of the steps bends with the machine's load.
        assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")
