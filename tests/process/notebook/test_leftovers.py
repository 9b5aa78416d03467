"""Leaks that only notebooks have. Each is named with its cell and line, and the fix that is given works."""

import pytest

from tests.support.leftovers import FREE, found


@pytest.fixture
def kernel(fresh_kernel):
    """What one test leaves in IPython is what the next would find."""
    return fresh_kernel


def test_outputs(kernel):
    kernel.run("named = np.ones(50_000_000, 'uint8')\nnamed")
    kernel.run("np.ones(10_000_000, 'uint8')")
    kernel.run("size = 30_000_000\nnp.ones(size, 'uint8')")
    assert found(kernel) == [("python-container", "Out", "Cell [4]", 2, 40)]
    assert "The notebook itself keeps 40 MB" in kernel.value("run.result.summary")
    kernel.run("import weakref\nlargest = weakref.ref(Out[4])\n%reset -f out")
    assert [holder for _, holder, *_ in found(kernel)] == ["get_ipython().user_ns_hidden"]
    kernel.run(FREE)
    assert found(kernel) == [] and kernel.value("largest() is None")


def test_the_underscore_outlasts_a_cleared_out(kernel):
    kernel.run("np.ones(30_000_000, 'uint8')")
    kernel.run("Out.clear()")
    assert found(kernel) == [("python-container", "_", "Cell [2]", 1, 30)]


def test_a_stored_traceback(kernel):
    kernel.run("def load():\n    data = np.ones(40_000_000, 'uint8')\n    data.reshape(3)\nload()", fails=True)
    assert found(kernel) == [("python-container", "sys.last_traceback", "Cell [2]", 3, 40)]
    kernel.run("import weakref, sys\ndata = weakref.ref(sys.last_traceback.tb_next.tb_next.tb_frame.f_locals['data'])")
    kernel.run("1 / 0", fails=True)
    assert found(kernel) == []
    assert kernel.value("__import__('gc').collect() >= 0 and data() is None")


def test_a_lab_names_them_too(kernel):
    kernel.run("np.ones(30_000_000, 'uint8')")
    kernel.run("lab = leaklab.Lab(lambda: None)\ndisplay(lab)\nlab.run(20)")
    assert "Steady:" in kernel.shown and "Out keeps 1 output of a cell" in kernel.shown
