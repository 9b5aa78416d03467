"""The sizes of PyTorch's tensors and JAX's arrays. Each test runs where its library is installed."""

import pytest

from leaklab.watcher.heap.sizing import Sizer


def values_of(thing):
    return Sizer(60).measure(thing).array_bytes


def test_a_torch_tensor_is_sized_without_its_subclasss_code():
    torch = pytest.importorskip("torch")

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *_):
            pytest.fail("the program's code ran")

    assert values_of(torch.ones(1000).as_subclass(Logged)) == 4000
    assert values_of(torch.nn.Parameter(torch.ones(1000))) == 4000
    assert values_of(torch.ones(1000).expand(50, 1000)) == 4000
    assert values_of(torch.ones(1000, device="meta")) == 0


def test_a_jax_array_is_sized_until_it_is_deleted():
    jax = pytest.importorskip("jax")
    array = jax.device_put(jax.numpy.ones(1000), jax.devices("cpu")[0])
    assert values_of(array) == 4000
    array.delete()
    assert values_of(array) == 0
