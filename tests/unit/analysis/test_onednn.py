"""oneDNN's caches, on recordings whose every byte is known."""

import pytest

from leaklab.analysis import thresholds
from leaklab.model.units import KB, MB
from leaklab.recording import records
from tests.support import made_up


def diagnosed(steps, used_at, primitives_a_step, most=1024, shapes=(), traced=True):
    samples = []
    for step in range(1, steps + 1, max(steps // 200, 1)):
        samples.append(made_up.sample(step, used_at(step), primitives=min(step * primitives_a_step, most)))
    clock = made_up.step_clock(shapes=list(shapes))
    others = [records.Environment({"cores": "2"}), clock]
    if traced:
        kept = used_at(20) - used_at(10)
        line = records.WindowLine(made_up.STEP_SITE, kept, primitives=10 * primitives_a_step)
        others.append(records.Window(10, kept, [line], t=1))
    return made_up.result_of(*others, *samples)


@pytest.mark.parametrize("steps", [200, 900])
@pytest.mark.parametrize(
    ("times_the_largest", "verdict", "kind"),
    [(0.15, "bounded", "kernel-cache"), (1, "bounded", "kernel-cache"), (3, "leak", "native")],
)
def test_growth_is_onednns_only_while_its_kernels_could_be_that_large(steps, times_the_largest, verdict, kind):
    each_step = round(4 * times_the_largest * thresholds.LARGEST_PRIMITIVE)
    result = diagnosed(steps, lambda step: step * each_step, 4)
    assert (result.verdict, result.findings[0].kind) == (verdict, kind)
    assert result.ledger["kernels"] == pytest.approx(steps * each_step / max(times_the_largest, 1), rel=0.1)


def test_kernels_that_were_only_counted_neither_clear_a_run_nor_make_it_a_leak():
    result = diagnosed(200, lambda step: step * 500 * KB, 4, traced=False)
    assert result.verdict == "inconclusive"
    assert (result.findings[0].kind, result.findings[0].certainty) == ("kernel-cache", "possible")


def test_growth_that_outlasts_every_cache_is_a_leak():
    result = diagnosed(2600, lambda step: step * MB, 4)
    assert (result.verdict, result.findings[0].kind) == ("leak", "native")


def test_a_slight_tail_does_not_hide_the_rise_before_it():
    result = diagnosed(600, lambda step: min(step, 240) * 3500 * KB + step * 100 * KB, 6)
    assert (result.verdict, result.findings[0].kind) == ("bounded", "kernel-cache")
    assert result.findings[0].bytes == pytest.approx(900 * MB, rel=0.1)


@pytest.mark.parametrize(
    ("each_step", "shapes", "verdict"), [(110 * KB, 12, "steady"), (110 * KB, 1, "leak"), (400 * KB, 12, "leak")]
)
def test_threads_copy_the_kernels_of_many_shapes_but_only_so_far(each_step, shapes, verdict):
    seen = [{"x": [1000 + number]} for number in range(shapes)]
    result = diagnosed(40, lambda step: step * each_step, 160, most=160, shapes=seen)
    assert result.verdict == verdict
