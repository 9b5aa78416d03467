"""The child processes of a loader, forked and spawned."""

import pytest

from tests.support.recordings import records
from tests.support.running import run_program, side_by_side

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
LEAKING = {method: LOADER.format(method=method, floats=62_500) for method in ("fork", "spawn", "forkserver")}
PROGRAMS = {**LEAKING, "healthy": LOADER.format(method="fork", floats=1)}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return side_by_side(tmp_path_factory, lambda folder, name: run_program(folder, PROGRAMS[name]), PROGRAMS)


@pytest.mark.parametrize("method", LEAKING)
def test_a_leak_in_a_child_is_traced_to_its_line(runs, method):
    outcome = runs[method].result()
    assert outcome.process.stdout == "25440\n"
    assert (outcome.result["verdict"], outcome.top["kind"]) == ("leak", "child-process"), outcome.process.stderr
    assert (outcome.top["holder"], [outcome.top["line"]]) == ("decoded", outcome.marked_lines)
    assert abs(outcome.top["bytes_per_step"] - 1_000_000) < 250_000


def test_pages_shared_with_forked_children_are_counted_once(runs):
    outcome = runs["healthy"].result()
    assert outcome.result["verdict"] in ("steady", "bounded"), outcome.process.stderr
    assert 80e6 < max(sample.get("children", 0) for sample in records(outcome.recording, "sample")) < 140e6
    assert 280e6 < outcome.result["peak_bytes"] < 420e6
