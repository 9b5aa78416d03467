"""What a TensorFlow job gains before its first step has ended."""

from dataclasses import replace

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.recording.contents import Recording
from tests.support import made_up

TENSORFLOW = records.Environment({"tensorflow": "1.15.5"})
LAYERS = made_up.step_clock(kind="loop", name="the loop", rank=1)


def result_of(*others, is_running=True):
    return diagnose(Recording(made_up.recording().header).with_records(others), is_running=is_running).result


def without_steps(seconds, gained_at):
    return [made_up.sample(0, gained_at(t), clocks={}, at=None, t=float(t)) for t in range(seconds)]


def turns(count):
    return [made_up.sample(turn, 4 * MB * turn, t=float(turn)) for turn in range(1, count + 1)]


@pytest.mark.parametrize(
    ("environments", "seconds", "verdict"),
    [([TENSORFLOW], 100, "inconclusive"), ([TENSORFLOW], 400, "leak"), ([], 100, "leak")],
)
def test_growth_without_steps_is_a_leak_only_once_the_start_is_long_past(environments, seconds, verdict):
    assert result_of(*environments, *without_steps(seconds, lambda t: 3 * MB * t)).verdict == verdict


def test_a_pause_in_the_start_is_no_plateau():
    result = result_of(TENSORFLOW, *without_steps(120, lambda t: 10 * MB * min(t, 30)))

    assert result.verdict == "inconclusive"
    assert "not past its first step" in result.summary


def test_the_start_lasts_as_long_as_the_graph_is_built():
    signs = [records.Building(t=float(t)) for t in range(390)]

    assert result_of(TENSORFLOW, *signs, *without_steps(400, lambda t: 3 * MB * t)).verdict == "inconclusive"


def test_a_loop_over_layers_makes_no_steps():
    signs = [records.Building(t=turn - 0.01) for turn in range(1, 61)]
    result = result_of(TENSORFLOW, LAYERS, *signs, *turns(60))

    assert result.verdict == "inconclusive"
    assert "no steps were found" in result.step_clock


def test_a_loop_that_loads_in_the_midst_of_building_makes_no_steps():
    signs = [records.Building(t=0.5), records.Building(t=60.5)]

    assert "no steps were found" in result_of(TENSORFLOW, LAYERS, *signs, *turns(60)).step_clock


def test_a_loop_that_adds_no_ops_leaks_although_a_graph_is_built_after_it():
    signs = [records.Building(t=60.5), records.Building(MB, t=61.0)]

    assert result_of(TENSORFLOW, LAYERS, *signs, *turns(60)).verdict == "leak"


def test_a_job_that_dies_in_its_first_step_is_told_what_its_weights_take():
    training = made_up.step_clock(kind="session", name="Session.run", rank=5, phase="train", t=20.0)
    site = Site("/job/train.py", 9)
    surge = records.Surge(2, 20.0, 250 * MB, 2250 * MB, site, [site], clock=1, open=True, t=39.0)
    samples = [replace(each, peak=each.rss) for each in without_steps(40, lambda t: 100 * MB * max(t - 19, 0))]
    built = records.Building(30 * MB, t=10.0)
    result = result_of(TENSORFLOW, built, training, surge, *samples, is_running=False)

    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.line) == ("spike", "phase-spike", 9)
    assert "died in the first step" in finding.summary
    assert any("variables, with the optimizer's, take 30 MB" in sentence for sentence in finding.evidence)


def test_the_constants_that_keras_evaluates_for_a_model_are_no_steps():
    constants = made_up.step_clock(id=2, kind="function", name="keras_scratch_graph", rank=3, bookkeeping=True)
    evaluation = made_up.step_clock(kind="function", name="eval_step", rank=3)
    building = [made_up.sample(0, clocks={2: count}, at=2, t=count / 100) for count in range(1, 31)]
    result = result_of(TENSORFLOW, constants, evaluation, *building, *turns(20))

    assert (result.steps, result.step_clock) == (20, "eval_step at train.py:9")


@pytest.mark.parametrize(("is_in_use", "kinds"), [(True, ["phase-spike"]), (False, [])])
def test_a_slow_rise_in_the_first_step_is_a_spike_only_if_it_was_in_use(is_in_use, kinds):
    def sample(step, t, used, free):
        taken = made_up.sample(step, used, malloc_free=free, t=float(t))
        return replace(taken, rss=taken.rss + free, anon=taken.anon + free)

    rises = [5 * MB * t for t in range(31)]
    first_step = [sample(0, t, rise * is_in_use, rise * (not is_in_use)) for t, rise in enumerate(rises)]
    steps = [sample(step, 30 + step, 0, 150 * MB) for step in range(1, 60)]
    site = made_up.STEP_SITE
    surge = records.Surge(2, 0.1, 250 * MB, 400 * MB, site, [site], clock=1, t=31.0)

    assert [finding.kind for finding in made_up.result_of(surge, *first_step, *steps).findings] == kinds


@pytest.mark.parametrize(("free_at_once", "is_kept"), [(0, True), (100 * MB, False)])
def test_only_a_jump_of_free_memory_makes_what_a_filling_pipeline_left_a_spikes(free_at_once, is_kept):
    def sample(step, t):
        free = 6 * MB * min(t, 30) + free_at_once * (t >= 10)
        taken = made_up.sample(step, 100 * MB * (t >= 5), malloc_free=free, t=float(t))
        return replace(taken, rss=taken.rss + free, anon=taken.anon + free)

    samples = [sample(max(t - 30, 0), t) for t in range(90)]
    result = made_up.result_of(records.Pipeline(id=2, site=made_up.STEP_SITE, stages=[], measured=False), *samples)

    assert ("fragmentation" in [finding.kind for finding in result.findings]) == is_kept
