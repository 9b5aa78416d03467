"""Holds the tests in unit/ and replay/ to what keeps them quick: no sleep, no process and no TensorFlow."""

import contextlib
import os
import subprocess
import sys
import threading
import time
import traceback

import pytest

# These ask a program of the system now and then, as matplotlib does for its first list of fonts.
_LIBRARIES_THAT_MAY = ("matplotlib", "ctypes", "platform", "hypothesis.internal.scrutineer")

_testing_threads = set()


def _refuse(what):
    """The failure is no Exception, so that no guard in leaklab can swallow it."""
    pytest.fail(f"a test in unit/ or replay/ may not {what}: move it to process/ or tensorflow/")


def _refusing(function, what):
    """A module that is imported meanwhile may keep the stand-in, so that asks each time whether a quick test runs."""

    def refusing(*arguments, **keywords):
        modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())]
        is_excused = any(module.startswith(_LIBRARIES_THAT_MAY) for module in modules)
        if threading.get_ident() in _testing_threads and not is_excused:
            _refuse(what)
        return function(*arguments, **keywords)

    return refusing


class _NoTensorFlow:
    """Refuses the first import that TensorFlow itself makes, so that asking whether it is installed still works."""

    def find_spec(self, name, path=None, target=None):
        if name == "tensorflow.python":
            _refuse("import TensorFlow")


@contextlib.contextmanager
def kept_quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "sleep", _refusing(time.sleep, "sleep"))
        patch.setattr(subprocess.Popen, "_execute_child", _refusing(subprocess.Popen._execute_child, "start a process"))
        for name in ("fork", "posix_spawn", "system"):
            if hasattr(os, name):
                patch.setattr(os, name, _refusing(getattr(os, name), "start a process"))
        finder = _NoTensorFlow()
        sys.meta_path.insert(0, finder)
        _testing_threads.add(threading.get_ident())
        try:
            yield
        finally:
            _testing_threads.clear()
            sys.meta_path.remove(finder)
