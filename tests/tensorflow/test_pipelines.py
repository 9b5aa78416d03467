"""What is recorded of a real pipeline."""

from tests.support.recordings import records


def test_a_real_cache_is_unwritten_until_its_first_pass_ends(preloaded, tmp_path):
    source = """
        import tensorflow as tf

        data = tf.data.Dataset.range(50).cache("numbers")
        for _ in data.batch(2):
            pass
        for _ in data.batch(5):
            pass
    """
    pipelines = records(preloaded.watch(tmp_path, source).recording, "pipeline")
    caches = {stage["per_step"]: stage for pipeline in pipelines for stage in pipeline["stages"] if stage["on_disk"]}
    assert {batch: stage.get("unwritten", False) for batch, stage in caches.items()} == {2: True, 5: False}
