"""Models that earlier runs of a cell have left behind."""

from tests.support.leftovers import FOUND, FREE, found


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
