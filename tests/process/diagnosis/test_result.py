"""The ledger and the order of findings, on one real run with two faults."""

import pytest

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


def test_the_ledger_names_what_the_program_kept_and_leaves_little_unexplained(run):
    ledger = dict(run.result["ledger"])
    assert ledger.pop("arrays") == pytest.approx(400 * 400_000, rel=0.1)
    assert sum(map(abs, ledger.values())) < 25e6, ledger


def test_findings_are_confirmed_by_experiment(run):
    assert [finding["confirmed"] for finding in run.result["findings"]] == [True, True]
