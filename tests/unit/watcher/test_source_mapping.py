"""A line that AutoGraph has generated is reported as the user's line that it came from."""

import sys
import threading
from types import SimpleNamespace

import pytest

import leaklab.watcher.steps.hooks  # noqa: F401  (It registers AutoGraph's mapper.)
from leaklab.watcher.cpython import user_code

GENERATED = "/tmp/__autograph_generated_file1.py"


@pytest.mark.parametrize(
    ("source", "file"), [("/job/train.py", "/job/train.py"), ("/site-packages/keras.py", __file__)]
)
def test_a_generated_line_counts_if_it_came_from_the_users_code(monkeypatch, source, file):
    mapper = SimpleNamespace(get_effective_source_map=lambda: {(GENERATED, 1): (source, 12, "step")})
    tf_stack = SimpleNamespace(_source_mapper_stacks={threading.get_ident(): [mapper]})
    monkeypatch.setitem(sys.modules, "tensorflow.python.util.tf_stack", tf_stack)

    assert eval(compile("find()", GENERATED, "eval"), {"find": user_code.caller_site}).file == file
