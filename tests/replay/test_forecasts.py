"""Forecasts and ledgers, against what the samples of a recording say."""

import pytest

import leaklab
from tests.support.recordings import records, stored


def pace(samples, amount):
    """How much an amount grew in a second, from the first sample to the last."""
    first, last = samples[0], samples[-1]
    return (amount(last) - amount(first)) / (last["t"] - first["t"])


@pytest.mark.parametrize("limit", [4 * 10**9, 40 * 10**9])
def test_the_forecast_is_for_the_limit_that_is_given(limit):
    path = stored("python-container--leak--beside-a-cache")
    result = leaklab.load(path, limit=limit).result
    forecast = result.forecast
    between_steps = [sample for sample in records(path, "sample") if "at" in sample]
    steps_a_second = pace(between_steps, lambda sample: max(sample["clocks"].values()))
    soonest, latest = forecast.seconds_range
    assert forecast.limit_bytes == limit
    assert forecast.steps_to_limit == pytest.approx((limit - result.peak_bytes) / result.bytes_per_step, rel=0.1)
    assert forecast.seconds_to_limit == pytest.approx(forecast.steps_to_limit / steps_a_second, rel=0.2)
    assert soonest < forecast.seconds_to_limit < latest


def test_without_steps_the_forecast_goes_by_the_clock():
    path = stored("no-finding--leak--attached-from-outside")
    bytes_a_second = pace(records(path, "sample"), lambda sample: sample["rss"])
    forecast = leaklab.load(path, limit="10GB").result.forecast
    assert forecast.seconds_to_limit == pytest.approx(10e9 / bytes_a_second, rel=0.1)


def test_the_ledger_covers_the_growth_from_the_first_step_to_the_last():
    path = stored("python-container--leak--history-of-a-worker")  # It keeps 1 MB in each of 150 steps.
    between_steps = [sample["rss"] for sample in records(path, "sample") if "at" in sample]
    ledger = leaklab.load(path).result.ledger
    assert sum(ledger.values()) == between_steps[-1] - between_steps[0]
    assert ledger["arrays"] == pytest.approx(150e6, rel=0.03)
