"""Real preloaded allocators, and simulations of the systems that lack something."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.running import LEAKLAB, run_program, side_by_side
from tests.support.systems import variables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the simulations take things away from Linux")

NO_BOOKS = "free memory that the allocator keeps was not measured"
NO_PROC = "resident memory was not measured"
WITHOUT_PROC = ["linux-without-proc", "macos", "windows"]
LACKS = {
    "tcmalloc": [],
    "jemalloc": [],
    "old-glibc": [],
    "musl": [NO_BOOKS],
    "linux-without-proc": [NO_PROC],
    "macos": [NO_BOOKS],
    "windows": [NO_BOOKS],
}

LEAKING = """
    import sys
    import time

    import leaklab

    history = []
    for step in range(150):
        history.append(bytes([step]) * 400_000)  # <-
        time.sleep(0.03)  # Long enough for the rarer tasks of the watcher to come round.
        leaklab.step()
    print(len(history), "kept")
    sys.exit(7)
"""

STUCK = """
    import queue

    import leaklab

    inbox = queue.Queue()
    for step in range(30):
        leaklab.step()
    inbox.get()  # <-
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    def run(folder, key):
        source, system = key
        options = []
        if source == STUCK:
            options = ["--stall-after", "1", "--on-stall", "stop"]
        return run_program(folder, source, *options, env=variables(system))

    keys = [(STUCK, system) for system in WITHOUT_PROC] + [(LEAKING, system) for system in LACKS]
    return side_by_side(tmp_path_factory, run, keys)


@pytest.mark.parametrize("system", LACKS)
def test_a_leak_is_found_and_the_report_says_what_was_not_measured(system, runs):
    outcome = runs[LEAKING, system].result()
    assert (outcome.process.returncode, outcome.process.stdout) == (7, "150 kept\n"), outcome.process.stderr
    assert "Traceback" not in outcome.process.stderr
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "history")
    assert outcome.top["line"] in outcome.marked_lines
    assert outcome.top["bytes_per_step"] == pytest.approx(400_000, rel=0.2)
    assert outcome.top["confirmed"]
    assert 60e6 < outcome.result["peak_bytes"] < 1e9
    notes = " ".join(outcome.result["notes"])
    assert [lack for lack in (NO_BOOKS, NO_PROC) if lack in notes] == LACKS[system]
    assert "Error" not in notes


@pytest.mark.parametrize("system", WITHOUT_PROC)
def test_a_stall_is_found_and_stopped(system, runs):
    outcome = runs[STUCK, system].result()
    assert outcome.process.returncode == 3, outcome.process.stderr
    assert (outcome.result["verdict"], [outcome.top["line"]]) == ("stall", outcome.marked_lines)


@pytest.mark.parametrize("system", WITHOUT_PROC)
def test_a_live_run_and_a_sudden_end_are_reported(system, tmp_path):
    program = f"""
        import os, subprocess
        subprocess.run([*{LEAKLAB!r}, "report", "run.leaklab", "--json", "live.json"], check=True)
        os._exit(9)
    """
    outcome = run_program(tmp_path, program, env=variables(system))
    assert outcome.process.returncode == 9, outcome.process.stderr
    assert (outcome.result["ending"]["how"], outcome.result["ending"]["code"]) == ("exit", 9)
    assert json.loads((tmp_path / "live.json").read_text())["ending"]["how"] == "running"


BOOKS = """
import json, sys
from leaklab.system import malloc, process_memory as process
found, resident = malloc.in_charge(), process.ResidentMemory()
start = found.read()[0]
blocks = [bytearray(b"x") * 50_000 for _ in range(2000)]
held = found.read()[0]
survivors = blocks[::100]
del blocks
freed, before = found.read()[0], resident.read().anon
found.trim()
print(json.dumps([found.name, held - start, freed - start, before - resident.read().anon]))
"""


def printed(code, system):
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **variables(system)}))


@pytest.mark.parametrize("system", ["glibc", "old-glibc", "tcmalloc", "jemalloc"])
def test_the_allocator_in_charge_is_read_and_trimmed(system):
    name, held, left, trimmed = printed(BOOKS, system)
    assert name == system.removeprefix("old-")
    assert 100e6 <= held < 120e6  # Size classes round a block up.
    assert left < 8e6
    assert trimmed > 50e6 or name == "jemalloc"  # It gives memory back by itself, on a timer.


def test_the_old_glibc_counters_do_not_wrap_at_4_gb():
    code = """
from leaklab.system import malloc
read = malloc.in_charge().read
start = read()[0]
untouched = [bytes(1_000_000_000) for _ in range(9)]
print(read()[0] - start)
"""
    assert printed(code, "old-glibc") == pytest.approx(9e9, abs=1e6)
