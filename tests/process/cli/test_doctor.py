"""`leaklab doctor` where TensorFlow is missing or broken."""

import pytest

from tests.support.doctor import doctor
from tests.support.running import on_the_path
from tests.support.systems import variables


def with_module(folder, name, source):
    (folder / "path").mkdir()
    (folder / "path" / f"{name}.py").write_text(source)
    return on_the_path(folder / "path")


def test_without_tensorflow_it_says_how_to_get_it(tmp_path):
    hidden = with_module(tmp_path, "sitecustomize", "import sys; sys.modules['tensorflow'] = None")
    text, environment, abilities = doctor(tmp_path, hidden)
    assert "tensorflow" not in environment
    assert not abilities["TensorFlow"]["available"]
    assert 'pip install ".[tensorflow]"' in text
    assert abilities["resident memory"]["available"]


@pytest.mark.parametrize(
    ("source", "told"),
    [("raise ImportError('libcudart is missing')", "libcudart is missing"), ("import os; os._exit(132)", "status 132")],
)
def test_a_tensorflow_that_does_not_import_is_reported(source, told, tmp_path):
    _, _, abilities = doctor(tmp_path, with_module(tmp_path, "tensorflow", source))
    assert told in abilities["TensorFlow"]["detail"]
    assert not abilities["TensorFlow"]["available"]


def test_it_names_what_another_system_lacks(tmp_path):
    no_tensorflow = with_module(tmp_path, "tensorflow", "raise ImportError")
    _, _, abilities = doctor(tmp_path, variables("windows") | no_tensorflow)
    lacking = {name for name, ability in abilities.items() if not ability["available"]}
    assert lacking >= {"used and free heap", "OOM kills", "stacks under a stuck GIL"}
    assert "resident memory" not in lacking
