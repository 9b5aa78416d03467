"""`leaklab doctor` where TensorFlow is missing or broken."""

import os

import pytest

from tests.support.doctor import doctor
from tests.support.running import LEAKLAB, on_the_path, run_command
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


@pytest.mark.skipif("LEAKLAB_OLD_PYTHON" not in os.environ, reason="LEAKLAB_OLD_PYTHON names no interpreter")
def test_another_python_is_checked_without_the_packages_beside_leaklab(tmp_path):
    process = run_command(tmp_path, [*LEAKLAB, "doctor", "--python", os.environ["LEAKLAB_OLD_PYTHON"]])
    assert process.returncode == 0, process.stderr
    assert "python=3.7." in process.stdout
    assert "not installed. report" in process.stdout
    assert "not been checked on this Python" in " ".join(process.stdout.split())


@pytest.mark.parametrize(("name", "told"), [("./absent", "is not a program"), ("true", "is not a Python")])
def test_what_is_no_usable_python_is_refused(name, told, tmp_path):
    process = run_command(tmp_path, [*LEAKLAB, "doctor", "--python", name])
    assert process.returncode == 2
    assert told in process.stderr
