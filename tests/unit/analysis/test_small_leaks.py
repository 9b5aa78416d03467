"""A holder that grows steadily is named by its own measure, whatever the process shows."""

import random

import pytest

from leaklab.model.site import Site
from leaklab.model.units import KB, MB
from leaklab.recording import records
from tests.support.made_up import STEPS_A_SECOND, result_of, sample

LAST_STEP = 200
CENSUS_STEPS = (3, 8, 13, 20, 31, 47, 71, 107, 161)
SOURCE = records.Source("/job/train.py", "kept = []\nfor batch in data:\n    kept.append(predict(batch))\n")


def holder(length, item_bytes=5 * KB, of_arrays=True, path="kept", **fields):
    held = length * item_bytes
    parts = records.Parts(arrays=held * of_arrays)
    return records.Holder(path, None, "list", held, length, scope=Site(SOURCE.file, 0), parts=parts, **fields)


def run(holders_at, census_steps=CENSUS_STEPS, gained=lambda step: 0):
    samples = [sample(step, round(gained(step))) for step in range(1, LAST_STEP + 1)]
    censuses = [records.Census(holders=holders_at(step), t=step / STEPS_A_SECOND) for step in census_steps]
    return result_of(SOURCE, *samples, *censuses)


def test_a_list_that_gains_an_array_at_every_step_is_a_leak_with_its_long_run():
    result = run(lambda step: [holder(step)], gained=lambda step: 5 * KB * step)
    [finding] = result.findings
    assert (result.verdict, result.bytes_per_step) == ("leak", 5 * KB)
    assert (finding.holder, finding.line, finding.certainty) == ("kept", 3, "measured")
    assert finding.summary.endswith("it gains 5.0 KB a step, or 500 MB in 100,000 steps.")


@pytest.mark.parametrize("seed", range(5))
def test_it_is_found_in_a_process_that_is_too_noisy_to_show_it(seed):
    chance = random.Random(seed)
    result = run(lambda step: [holder(step, 50 * KB)], gained=lambda _: chance.uniform(0, 80 * MB))
    assert (result.verdict, result.findings[0].bytes_per_step) == ("leak", 50 * KB)


def test_it_is_found_beside_a_large_rise_that_has_ended():
    def holders_at(step):
        return [holder(step), holder(min(step, 60), 5 * MB, path="buffer", capacity=60)]

    result = run(holders_at, gained=lambda step: 5 * MB * min(step, 60) + 5 * KB * step)
    assert (result.verdict, result.bytes_per_step) == ("leak", 5 * KB)
    assert [finding.holder for finding in result.findings] == ["buffer", "kept"]


def test_beside_a_large_leak_it_comes_second_and_adds_nothing_to_the_rate():
    result = run(lambda step: [holder(step)], gained=lambda step: MB * step)
    assert result.bytes_per_step == MB
    assert [finding.holder == "kept" for finding in result.findings] == [False, True]


@pytest.mark.parametrize(("item_bytes", "of_arrays"), [(3 * KB, False), (900, True)])
def test_a_few_numbers_for_each_step_are_a_note(item_bytes, of_arrays):
    result = run(lambda step: [holder(step, item_bytes, of_arrays)])
    [note] = result.notes
    assert (result.verdict, result.findings) == ("steady", [])
    assert note.startswith("kept keeps a few numbers for each step")


NO_LEAKS = {
    "it has a limit": lambda step: holder(step, capacity=1000),
    "it is full": lambda step: holder(min(step, 100)),
    "it is emptied at each epoch": lambda step: holder(step % 60),
    "it fills ever more slowly": lambda step: holder(round(100 * (1 - 0.98**step))),
    "it was filled in one phase": lambda step: holder(3 + 200 * (step > 120)),
}


@pytest.mark.parametrize("story", NO_LEAKS)
def test_a_holder_that_does_not_go_on_in_a_line_is_no_leak(story):
    result = run(lambda step: [NO_LEAKS[story](step)])
    assert (result.verdict, result.findings) == ("steady", [])


@pytest.mark.parametrize("census_steps", [(3, 8, 21, 53), (3, 8, 13, LAST_STEP)])
def test_without_a_late_census_and_one_in_the_middle_no_line_is_claimed(census_steps):
    assert run(lambda step: [holder(step)], census_steps).findings == []


@pytest.mark.parametrize(("last_new_shape", "kinds"), [(20, ["retrace"]), (8, [])])
def test_a_function_that_is_traced_at_each_of_a_few_steps_is_a_leak_unless_that_stops(last_new_shape, kinds):
    samples = []
    for step in range(1, 21):
        traces = min(step, last_new_shape) - 1
        counts = records.GroupCounts(traces, traces, traces * 70 * KB)
        samples.append(sample(step, counts.bytes, groups={2: counts}))
    result = result_of(records.Group(2, "traces", "total", Site(SOURCE.file, 1)), *samples)
    assert [finding.kind for finding in result.findings] == kinds
