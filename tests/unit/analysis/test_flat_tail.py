"""No all-clear without a flat tail, on recordings whose every byte is known."""

import numpy as np
import pytest

from leaklab.model.units import MB
from tests.support import made_up


def result_of(gained, steps=1000, every=10):
    return made_up.result_of(*(made_up.sample(step, round(gained(step))) for step in range(every, steps + 1, every)))


@pytest.mark.parametrize("onset", [850, 900, 950])
def test_a_leak_that_starts_late_is_a_leak(onset):
    result = result_of(lambda step: max(step - onset, 0) * 2 * MB)
    assert (result.verdict, result.bytes_per_step) == ("leak", 2 * MB)
    assert f"from about step {onset} on" in result.summary


@pytest.mark.parametrize("onset", [975, 990])
def test_a_rise_that_is_too_short_to_judge_gets_no_all_clear(onset):
    result = result_of(lambda step: max(step - onset, 0) * 2 * MB)
    assert result.verdict == "inconclusive"
    assert result.summary.endswith("cannot tell whether that goes on. Run it for 2,000 steps or more.")


def test_a_spike_does_not_hide_the_doubt():
    samples = [made_up.sample(step, max(step - 975, 0) * 2 * MB) for step in range(10, 1001, 10)]
    samples[50].peak = 2000 * MB
    result = made_up.result_of(*samples)
    assert result.verdict == "spike"
    assert any(note.startswith("A leak is not ruled out: memory rose by") for note in result.notes)


def test_a_climb_after_a_large_rise_has_not_levelled_off():
    result = result_of(lambda step: min(step, 400) * 20 * MB + step * 2 * MB)
    assert (result.verdict, result.bytes_per_step) == ("leak", 2 * MB)


def test_teeth_that_grow_are_a_leak_at_the_rate_of_their_tops():
    result = result_of(lambda step: step % 100 / 90 * step * MB)
    assert result.verdict == "leak"
    assert result.bytes_per_step == pytest.approx(MB, rel=0.15)


@pytest.mark.parametrize("stops_at", [800, 950])
def test_an_unexplained_rise_that_has_just_stopped_may_have_paused(stops_at):
    result = result_of(lambda step: min(step, stops_at) * MB)
    assert result.verdict == "inconclusive"
    assert f"flat only for the last {1000 - stops_at} steps" in result.summary
    assert (result.forecast.plateau_bytes, result.forecast.seconds_to_limit) == (None, None)


def test_an_unexplained_rise_has_levelled_off_after_a_long_flat_tail():
    result = result_of(lambda step: min(step, 500) * MB)
    assert (result.verdict, result.bytes_per_step) == ("bounded", 0)


@pytest.mark.parametrize("let_go_at", [880, 950, 995])
@pytest.mark.parametrize("share_kept", [0, 0.7])
def test_what_is_let_go_in_the_last_steps_does_not_undo_the_growth(let_go_at, share_kept):
    def gained(step):
        if step < let_go_at:
            return step * MB
        return share_kept * let_go_at * MB

    result = result_of(gained)
    assert (result.verdict, result.bytes_per_step) == ("leak", MB)


@pytest.mark.parametrize("period", [245, 490, 900])
def test_a_saw_that_was_cut_just_after_a_fall_is_no_leak(period):
    assert result_of(lambda step: step % period * 0.05 * MB).verdict == "steady"


def noisy_run(steps):
    noise = np.random.default_rng(0).uniform(0, 90 * MB, steps + 1)
    return result_of(lambda step: noise[step], steps, every=steps // 40)


def test_a_floor_too_high_to_mean_anything_asks_for_a_run_that_is_long_enough():
    result = noisy_run(40)
    assert result.verdict == "inconclusive"
    assert "would not have shown" in result.summary
    asked_for = int(result.summary.split("Run it for ")[1].split()[0].replace(",", ""))
    assert noisy_run(asked_for).verdict == "steady"


def test_many_steps_with_few_samples_are_not_called_few_steps():
    result = result_of(lambda step: 0, steps=20_000, every=4000)
    assert result.verdict == "inconclusive"
    assert "measured only 5 times in 20,000 steps" in result.summary


def server_without_steps(rises_for, busy_after):
    """It gains 10 MB a second on a tenth of a core, and then takes `busy_after` of a core until a minute is over."""
    samples = []
    for seconds in np.arange(0.5, 60, 0.5).tolist():
        rising = min(seconds, rises_for)
        cpu = 0.1 * rising + busy_after * (seconds - rising)
        samples.append(made_up.sample(0, round(rising * 10 * MB), at=None, t=seconds, cpu=cpu))
    return made_up.result_of(*samples)


@pytest.mark.parametrize("rises_for", [5, 30])
def test_time_without_work_is_no_plateau(rises_for):
    result = server_without_steps(rises_for, busy_after=0.001)
    assert result.verdict == "inconclusive"
    assert "the job fell idle" in result.summary


@pytest.mark.parametrize("busy_after", [0.01, 0.1])
def test_memory_that_is_flat_while_the_job_works_has_levelled_off(busy_after):
    assert server_without_steps(30, busy_after).verdict == "bounded"
