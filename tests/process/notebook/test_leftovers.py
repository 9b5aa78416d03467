"""Leaks that only notebooks have. Each is named with its cell and line, and the fix that is given works."""

import importlib.util

import pytest

WATCH = "%%leaklab --as run\npass"
FREE = "%reset -f out\nget_ipython().user_ns_hidden.clear()"
FOUND = "[(f.kind, f.holder, f.file, f.line, round(f.bytes, -6) // 10**6) for f in run.result.findings]"


def found(kernel):
    kernel.run(WATCH)
    return kernel.value(FOUND)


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


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
def test_a_model_that_is_rebuilt_on_each_run_of_a_cell(kernel):

    kernel.run("import gc, keras\ngc.collect()\ngc.disable()  # A full collection would come at no fixed time.")
    build = "model = keras.Sequential([keras.Input((2500,)), keras.layers.Dense(2000)])\n"
    for _ in range(3):
        kernel.run(build)
    kernel.run(f"%%leaklab --as run\n{build}")
    assert kernel.value(FOUND) == [("model-churn", "earlier models", "Cell [6]", 2, 60)]

    fit = "model.compile('sgd', 'mse')\nmodel.fit(np.ones((1, 2500)), np.ones((1, 2000)), verbose=0)"
    for _ in range(3):
        kernel.run(f"model = None; gc.collect()\n{build}{fit}")
    assert found(kernel) == [("model-churn", "Out", "Cell [8]", 4, 40)]
    kernel.run(f"{FREE}\ngc.collect();")
    assert found(kernel) == []
