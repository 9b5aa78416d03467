"""After `prefetch_to_device`, TensorFlow tells nothing about the stages before the copy."""

from leaklab.watcher.tensorflow import pipelines


def chain(*class_names):
    """Return the last of a row of stand-ins for TensorFlow's datasets."""
    inputs = []
    for name in class_names:
        inputs = [type(name, (), {"_inputs": lambda _, upstream=inputs: upstream})()]
    return inputs[0]


def test_a_copy_is_found_behind_the_prefetch_that_ends_the_pipeline():
    assert pipelines.ends_on_a_device(chain("CacheDataset", "_CopyToDeviceDataset", "_PrefetchDataset"))
    assert not pipelines.ends_on_a_device(chain("CacheDataset", "_PrefetchDataset"))
