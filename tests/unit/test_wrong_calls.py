"""A wrong call of the API names its cause."""

import pytest

import leaklab


def _generator():
    yield


async def _coroutine():
    pass


@pytest.mark.parametrize(
    ("step", "settings", "message"),
    [
        (0.5, {}, "got float"),
        (_generator, {}, "runs none of it"),
        (_coroutine, {}, "runs none of it"),
        (print, {"steps": 0}, "1 or more as steps"),
        (print, {"steps": "200"}, "as steps, not '200'"),
        (print, {"warm_up": -1}, "0 or more as warm_up"),
    ],
)
def test_of_assert_no_leak(step, settings, message):
    with pytest.raises(leaklab.LeaklabError, match=message):
        leaklab.assert_no_leak(step, **settings)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: leaklab.Lab(None), r"given a NoneType; write Lab\(step\)"),
        (lambda: leaklab.Lab(lambda batch: batch), "no arguments .*'batch'"),
        (lambda: leaklab.Lab("missing.leaklab"), "cannot read missing.leaklab"),
        (lambda: leaklab.Lab(list, limit="a lot"), "is not a size"),
        (lambda: leaklab.Lab(list).run(0), "from 1 up"),
        (lambda: leaklab.Lab(list).run("ten"), "from 1 up"),
        (lambda: leaklab.Lab(list).select(0, 5), "steps go from 0 to 0"),
        (lambda: leaklab.Lab(list).result, "no step yet"),
    ],
)
def test_of_a_lab(call, cause):
    with pytest.raises(leaklab.LeaklabError, match=cause):
        call()


@pytest.mark.parametrize(
    ("settings", "message"), [({"path": "no/such/folder/fit.leaklab"}, "cannot write"), ({"limit": "lots"}, "lots")]
)
def test_of_the_keras_callback(settings, message):
    with pytest.raises(leaklab.LeaklabError, match=message):
        leaklab.keras_callback(**settings)


def test_of_the_total_of_steps(tmp_path):
    with pytest.raises(leaklab.LeaklabError, match="0 is not a total of steps"):
        leaklab.load(tmp_path / "run.leaklab", total_steps=0)
    with pytest.raises(leaklab.LeaklabError, match="'all' is not a total of steps"), leaklab.watch(total_steps="all"):
        pass
