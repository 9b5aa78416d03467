from tests.support.doctor import doctor


def test_every_tensorflow_probe_works_on_the_installed_version(tmp_path):
    text, environment, abilities = doctor(tmp_path, {"TF_CPU_ALLOCATOR_USE_BFC": "true"})
    assert f"tensorflow={environment['tensorflow']}" in text
    for name in ("steps", "traces", "tf.data stages", "bytes in each stage", "CPU allocator statistics"):
        assert abilities[name]["available"], abilities[name]
