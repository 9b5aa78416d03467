"""Real programs under the real command."""

import pytest

from tests.support.running import run_program
from tests.tensorflow.diagnosis.programs import CASES


@pytest.mark.parametrize("name", CASES)
def test_diagnosis(name, tmp_path):
    case = CASES[name]
    run = run_program(tmp_path, case.source, env=case.env)
    said = run.process.stderr
    assert run.process.returncode == 0, said
    assert run.result["verdict"] == case.verdict, said
    assert not [note for note in run.result["notes"] if "switched off" in note]
    if case.kind is None:
        assert run.result["findings"] == [], said
        return
    assert (run.top["kind"], run.top["line"] in run.marked_lines) == (case.kind, True), said
    assert run.top["summary"] and run.top["fix"] and run.top["bytes"] > 0
    if case.holder:
        assert run.top["holder"] == case.holder, said
    if case.bytes_per_step:
        assert run.top["bytes_per_step"] == pytest.approx(case.bytes_per_step, rel=0.25), said
