"""oneDNN's caches, on recordings whose every byte is known."""

import pytest

import leaklab
from leaklab.model.units import KB, MB
from leaklab.recording.writer import Writer


def diagnosed(path, steps, used_at, primitives_a_step, most=1024, shapes=()):
    writer = Writer(str(path), {"mode": "run", "started": 0, "pid": 1, "command": ["train.py"], "limit": 10**12})
    writer.write({"r": "environment", "t": 0, "values": {"cores": "2"}})
    clock = {"id": 1, "kind": "marked", "name": "step", "phase": None, "rank": 7, "shapes": list(shapes)}
    writer.write({"r": "clock", "t": 0, **clock})
    for step in range(1, steps + 1, max(steps // 200, 1)):
        used = 200 * MB + used_at(step)
        resident = {"rss": used + 100 * MB, "anon": used + 50 * MB, "mapped": used + 400 * MB, "peak": used + 100 * MB}
        heap = {"malloc_used": used, "malloc_free": MB, "python_used": 0, "python_reserved": 0}
        counts = {"primitives": min(step * primitives_a_step, most), "clocks": {"1": step}}
        writer.write({"r": "sample", "t": step / 20, **resident, **heap, **counts, "at": 1})
    writer.close()
    return leaklab.load(path).result


@pytest.mark.parametrize("each", [90 * KB, 350 * KB, 590 * KB])
@pytest.mark.parametrize("steps", [200, 900])
def test_kernels_of_any_measured_size_are_no_leak(tmp_path, steps, each):
    result = diagnosed(tmp_path / "run.leaklab", steps, lambda step: step * 4 * each, 4)
    assert (result.verdict, [finding.kind for finding in result.findings]) == ("bounded", ["kernel-cache"])
    assert result.findings[0].bytes == pytest.approx(steps * 4 * each, rel=0.1)


def test_growth_that_outlasts_every_cache_is_a_leak(tmp_path):
    result = diagnosed(tmp_path / "run.leaklab", 2600, lambda step: step * MB, 4)
    assert (result.verdict, result.findings[0].kind) == ("leak", "native")


def test_a_slight_tail_does_not_hide_the_rise_before_it(tmp_path):
    result = diagnosed(tmp_path / "run.leaklab", 600, lambda step: min(step, 240) * 3500 * KB + step * 100 * KB, 6)
    assert (result.verdict, result.findings[0].kind) == ("bounded", "kernel-cache")
    assert result.findings[0].bytes == pytest.approx(900 * MB, rel=0.1)


@pytest.mark.parametrize(
    ("each_step", "shapes", "verdict"), [(110 * KB, 12, "steady"), (110 * KB, 1, "leak"), (400 * KB, 12, "leak")]
)
def test_threads_copy_the_kernels_of_many_shapes_but_only_so_far(tmp_path, each_step, shapes, verdict):
    seen = [{"x": [1000 + number]} for number in range(shapes)]
    result = diagnosed(tmp_path / "run.leaklab", 40, lambda step: step * each_step, 160, most=160, shapes=seen)
    assert result.verdict == verdict
