"""Real programs inside `leaklab.watch()`."""

import pytest

from tests.tensorflow.diagnosis.programs import VARIANTS


@pytest.mark.parametrize("name", VARIANTS)
def test_diagnosis(name, preloaded, tmp_path):
    case = VARIANTS[name]
    case.check(preloaded.watch(tmp_path, case.source, env=case.env))
