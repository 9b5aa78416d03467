"""The rate of a finding, on recordings whose every byte is known."""

import pytest

import leaklab
from leaklab.model.units import MB
from leaklab.recording.writer import Writer

STEPS = 160


def diagnosed(path, in_children=lambda step: 0, in_malloc=lambda step: 0, sampled=range(1, STEPS + 1)):
    writer = Writer(str(path), {"mode": "run", "started": 0, "pid": 1, "command": ["train.py"], "limit": 10**12})
    writer.write({"r": "clock", "t": 0, "id": 1, "kind": "marked", "name": "step", "phase": None, "rank": 7})
    for step in sampled:
        held = in_malloc(step)
        resident = {"rss": 300 * MB + held, "anon": 250 * MB + held, "mapped": 600 * MB + held, "peak": 300 * MB + held}
        resident["children"] = in_children(step)
        heap = {"malloc_used": 200 * MB + held, "malloc_free": MB, "python_used": 0, "python_reserved": 0}
        writer.write({"r": "sample", "t": step / 20, **resident, **heap, "clocks": {"1": step}, "at": 1})
    writer.close()
    return leaklab.load(path).result


def rate_of_a_child(path, held_at):
    result = diagnosed(path, in_children=held_at)
    assert (result.verdict, result.findings[0].kind) == ("leak", "child-process")
    return result.findings[0].bytes_per_step


@pytest.mark.parametrize("loaded_at", [2, 10, 30])
@pytest.mark.parametrize("table", [45 * MB, 120 * MB])
def test_what_is_loaded_once_is_no_part_of_the_rate(tmp_path, loaded_at, table):
    rate = rate_of_a_child(tmp_path / "run.leaklab", lambda step: step * MB + table * (step >= loaded_at))
    assert rate == pytest.approx(MB, rel=0.02)


def test_a_pipeline_that_runs_out_just_before_the_loop_does_not_undo_its_leak(tmp_path):
    sampled = [*range(1, 600, 25), 599]
    result = diagnosed(tmp_path / "run.leaklab", in_malloc=lambda step: step * MB * (step < 595), sampled=sampled)
    assert result.verdict == "leak"
    assert result.bytes_per_step == pytest.approx(MB, rel=0.02)
