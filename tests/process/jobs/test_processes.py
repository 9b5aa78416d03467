"""Loader workers, forked and spawned."""

import pytest

from tests.support.jobs import records
from tests.support.running import run_program

LOADER = """
    import multiprocessing, time
    import numpy as np
    import leaklab

    decoded = []

    def load(index):
        global table
        if "table" not in globals():
            table = np.ones(5_000_000)
        decoded.append(np.ones({floats}))  # <-
        time.sleep(0.015)
        return index

    if __name__ == "__main__":
        shared = np.ones(25_000_000)
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            total = 0
            for step in range(160):
                total += sum(pool.map(load, [step, step], chunksize=1))
                leaklab.step()
        print(total)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_leak_in_a_worker_is_traced_to_its_line(tmp_path, method):
    outcome = run_program(tmp_path, LOADER.format(method=method, floats=62_500))
    assert outcome.process.stdout == "25440\n"
    assert (outcome.result["verdict"], outcome.top["kind"]) == ("leak", "child-process"), outcome.process.stderr
    assert (outcome.top["holder"], [outcome.top["line"]]) == ("decoded", outcome.marked_lines)
    assert abs(outcome.top["bytes_per_step"] - 1_000_000) < 250_000


def test_pages_shared_with_forked_workers_are_counted_once(tmp_path):
    outcome = run_program(tmp_path, LOADER.format(method="fork", floats=1))
    assert outcome.result["verdict"] in ("steady", "bounded"), outcome.process.stderr
    assert 80e6 < max(sample.get("children", 0) for sample in records(outcome.recording, "sample")) < 140e6
    assert 280e6 < outcome.result["peak_bytes"] < 420e6
