"""Real programs under the real command."""

import pytest

from tests.support.running import run_program
from tests.tensorflow.diagnosis.programs import WHOLE_RUNS


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_diagnosis(name, tmp_path):
    case = WHOLE_RUNS[name]
    case.check(run_program(tmp_path, case.source))
