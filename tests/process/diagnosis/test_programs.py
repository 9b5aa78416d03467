"""Real programs under the real command."""

import pytest

from tests.process.diagnosis.programs import CASES
from tests.support.running import run_program, side_by_side


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return side_by_side(tmp_path_factory, lambda folder, name: run_program(folder, CASES[name].source), CASES)


@pytest.mark.parametrize("name", CASES)
def test_diagnosis(name, runs):
    CASES[name].check(runs[name].result())
