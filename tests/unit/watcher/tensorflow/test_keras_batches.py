"""Batches are counted one by one, however many Keras runs between two calls of its callbacks."""

from types import SimpleNamespace

import pytest

from leaklab.watcher.tensorflow.keras_loops import BatchCounter


@pytest.mark.parametrize(
    ("in_an_epoch", "last_batches", "counts"),
    [
        pytest.param(3, [0, 1, 2, 0], [1, 1, 1, 1], id="one a call"),
        pytest.param(60, [49, 99, 49, 99], [50, 10, 50, 10], id="Keras 3 overshoots"),
        pytest.param(60, [49, 59, 49, 59], [50, 10, 50, 10], id="Keras 2"),
        pytest.param(40, [49, 49], [40, 40], id="an epoch a call"),
        pytest.param(None, [4, 9, 4], [5, 5, 5], id="an unknown length"),
    ],
)
def test_the_index_of_the_last_batch_tells_how_many_ran(in_an_epoch, last_batches, counts):
    callbacks = SimpleNamespace(params={"steps": in_an_epoch})
    counter = BatchCounter()
    assert [counter.batches_in((callbacks, batch)) for batch in last_batches] == counts
