"""Real programs inside `leaklab.watch()`."""

import pytest

from tests.tensorflow.diagnosis.programs import VARIANTS, WITH_ONEDNN


@pytest.mark.parametrize("name", VARIANTS)
def test_diagnosis(name, preloaded, tmp_path):
    case = VARIANTS[name]
    case.check(preloaded.watch(tmp_path, case.source))


@pytest.mark.parametrize("name", WITH_ONEDNN)
def test_diagnosis_with_onednn(name, preloaded_with_onednn, tmp_path):
    case = WITH_ONEDNN[name]
    case.check(preloaded_with_onednn.watch(tmp_path, case.source))
