import json
import os
import subprocess

import pytest

from tests.support.running import LEAKLAB, QUIET_TENSORFLOW
from tests.support.systems import variables


def doctor(folder, env=None):
    env = {**os.environ, **QUIET_TENSORFLOW, **(env or {})}
    command = [*LEAKLAB, "doctor", "--json", "doctor.json"]
    process = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    found = json.loads((folder / "doctor.json").read_text())
    return process.stdout, found["environment"], {ability["name"]: ability for ability in found["abilities"]}


def with_module(folder, name, source):
    (folder / "path").mkdir()
    (folder / "path" / f"{name}.py").write_text(source)
    return {"PYTHONPATH": str(folder / "path")}


def test_every_tensorflow_probe_works_on_the_installed_version(tmp_path):
    text, environment, abilities = doctor(tmp_path, {"TF_CPU_ALLOCATOR_USE_BFC": "true"})
    assert f"tensorflow={environment['tensorflow']}" in text
    for name in ("steps", "traces", "tf.data stages", "bytes in each stage", "CPU allocator statistics"):
        assert abilities[name]["available"], abilities[name]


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
    windows = variables("windows")
    no_tensorflow = with_module(tmp_path, "tensorflow", "raise ImportError")
    windows["PYTHONPATH"] += os.pathsep + no_tensorflow["PYTHONPATH"]
    _, _, abilities = doctor(tmp_path, windows)
    lacking = {name for name, ability in abilities.items() if not ability["available"]}
    assert lacking >= {"used and free heap", "OOM kills", "stacks under a stuck GIL"}
    assert "resident memory" not in lacking
