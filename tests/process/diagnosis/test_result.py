"""The ledger, the forecast and the order of findings, on one real run with two faults."""

import json

import pytest

import leaklab
from tests.support.running import run_program

TWO_FAULTS = """
    import functools, time
    import numpy as np
    import leaklab

    @functools.cache
    def table(key):
        return np.ones(25_000, "float32")

    outputs = []
    for step in range(400):
        table(step)
        outputs.append(np.ones(75_000, "float32"))
        time.sleep(0.004)
        leaklab.step()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_program(tmp_path_factory.mktemp("two-faults"), TWO_FAULTS)


def test_two_faults_are_two_findings_in_order_of_size(run):
    found = [(f["kind"], f["holder"], f["bytes_per_step"]) for f in run.result["findings"]]
    assert found == [
        ("python-container", "outputs", pytest.approx(300_000, rel=0.05)),
        ("python-cache", "table", pytest.approx(100_000, rel=0.05)),
    ]


def test_the_ledger_adds_up_to_the_growth_of_resident_memory(run):
    records = [json.loads(line) for line in run.recording.read_text().splitlines() if line]
    between_steps = [record["rss"] for record in records if "at" in record]
    ledger = run.result["ledger"]
    assert sum(ledger.values()) == between_steps[-1] - between_steps[0]
    assert ledger["arrays"] == pytest.approx(160e6, rel=0.1)
    assert abs(ledger["unexplained"]) < 0.1 * ledger["arrays"]


def test_the_forecast_is_for_the_limit_that_is_given(run):
    result = leaklab.load(run.recording, limit="4GB").result
    assert result.forecast.limit_bytes == 4 * 10**9
    assert result.forecast.steps_to_limit == pytest.approx((4e9 - result.peak_bytes) / 400_000, rel=0.1)
    soonest, latest = result.forecast.seconds_range
    assert soonest < result.forecast.seconds_to_limit < latest


def test_findings_are_confirmed_by_experiment(run):
    assert [finding["confirmed"] for finding in run.result["findings"]] == [True, True]
