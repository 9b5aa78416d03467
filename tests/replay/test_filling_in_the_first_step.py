"""Under an Estimator, most of the memory comes inside the first step, while a shuffle of unknown size fills."""

import pytest

import leaklab
from tests.support.recordings import header_of, stored, write_recording

MB = 10**6
FILLING = 100  # Seconds, with a sample in each.


def stage(number, op, line, **details):
    known = {"element_bytes": None, "capacity": None, "on_disk": False, "per_step": 1}
    return {"id": number, "op": op, "site": ["/job/data.py", line], "inputs": [number + 1], **known, **details}


def diagnosed(path, used_and_free, kept_each_step=0, **cache):
    """`used_and_free` gives malloc's books at each second of the first step."""
    lines = [header_of(stored("no-finding--inconclusive--three-steps"))]
    site = ["/job/train.py", 9]
    stages = [
        stage(2, "map", 30, element_bytes=3 * MB),
        stage(3, "shuffle", 20, capacity=256),
        stage(4, "shuffle", 10, capacity=800, element_bytes=16),
        stage(5, "cache", 5, on_disk=True, per_step=4, **cache),
    ]
    lines.append({"r": "pipeline", "t": 0, "id": 1, "site": site, "stages": stages, "measured": False})
    clock = {"id": 9, "kind": "session", "name": "Session.run", "site": site, "phase": "train", "rank": 5}
    lines.append({"r": "clock", "t": 0, **clock})
    heaps = [sum(used_and_free(second)) for second in range(FILLING + 1)]
    surge = {"id": 8, "start": 0.5, "base": heaps[0], "top": max(heaps), "site": site, "stack": [site], "clock": 9}
    lines.append({"r": "surge", "t": FILLING, **surge, "shapes": {}, "open": False})
    for second in range(FILLING + 100):
        used, free = used_and_free(min(second, FILLING))
        free += kept_each_step * max(second - FILLING, 0)
        resident = dict.fromkeys(("rss", "anon", "mapped", "peak"), used + free)
        steps = {"clocks": {"9": second - FILLING + 1}, "at": 9} if second >= FILLING else {"clocks": {}}
        lines.append({"r": "sample", "t": second, **resident, **steps, "malloc_used": used, "malloc_free": free})
    lines.append({"r": "end", "t": FILLING + 100, "how": "exit", "code": 0})
    return leaklab.load(write_recording(path, lines)).result


def test_free_memory_that_piles_up_while_it_fills_is_fragmentation(tmp_path):
    result = diagnosed(tmp_path / "run.leaklab", filling)
    assert result.verdict == "bounded"
    assert [(finding.kind, finding.line) for finding in result.findings] == [("fragmentation", 20)]
    assert result.findings[0].bytes == pytest.approx(1000 * MB)
    assert result.ledger["kept_by_allocator"] == 1000 * MB


@pytest.mark.parametrize(
    "used_and_free",
    [
        lambda second: ((200 + 10 * second) * MB, 0) if second < FILLING else (200 * MB, 1000 * MB),
        lambda second: (200 * MB, 1000 * MB * (second > 50)),
    ],
    ids=["seen in use", "between two samples"],
)
def test_free_memory_that_one_peak_left_behind_is_a_spike(used_and_free, tmp_path):
    result = diagnosed(tmp_path / "run.leaklab", used_and_free)
    assert (result.verdict, [finding.kind for finding in result.findings]) == ("spike", ["phase-spike"])


def filling(second):
    return (200 + 5 * second) * MB, 10 * second * MB


def test_free_memory_that_grows_while_a_cache_is_written_is_no_leak_and_is_promised_no_ceiling(tmp_path):
    result = diagnosed(tmp_path / "run.leaklab", filling, 5 * MB, capacity=720, unwritten=True)
    assert (result.verdict, result.findings[0].kind) == ("bounded", "fragmentation")
    assert result.forecast.plateau_bytes is None
    assert result.bytes_per_step == 5 * MB
    assert "by step 180" in result.findings[0].evidence[1]
    assert (result.findings[0].certainty, result.findings[0].bytes_per_step) == ("possible", 5 * MB)


@pytest.mark.parametrize(
    "cache",
    [{"capacity": 720}, {"capacity": 120, "unwritten": True}, {"unwritten": True}],
    ids=["written by an earlier run", "written by now", "of unknown length"],
)
def test_free_memory_that_grows_with_no_end_in_sight_is_a_leak(cache, tmp_path):
    assert diagnosed(tmp_path / "run.leaklab", filling, 5 * MB, **cache).verdict == "leak"
