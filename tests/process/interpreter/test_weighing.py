"""The experiments in a live process: they confirm what is so, and free nothing of the program's."""

import json
import subprocess
import sys

import pytest

from tests.process.interpreter.twins import records_of
from tests.support.running import run_program, write_program


def test_garbage_that_the_program_keeps_from_the_collector_is_weighed(tmp_path):
    source = """
        import gc, time
        gc.disable()
        for step in range(250):
            record = {"batch": bytearray(200_000)}
            record["self"] = record
            time.sleep(0.004)
    """
    outcome = run_program(tmp_path, source)
    *_, weighed = records_of(outcome, "experiment")
    assert (weighed["name"], weighed["freed"]) == ("weigh-garbage", pytest.approx(50_000_000, rel=0.05))
    assert (outcome.top["kind"], outcome.top["confirmed"]) == ("gc-cycle", True)


def test_a_holder_whose_items_another_keeps_is_not_confirmed(tmp_path):
    source = """
        import time
        first, second = [], []
        for step in range(250):
            first.append(bytearray(200_000))
            second.append(first[-1])
            time.sleep(0.004)
    """
    assert not run_program(tmp_path, source).top["confirmed"]
    assert run_program(tmp_path, source.replace("first[-1]", "None")).top["confirmed"]


@pytest.mark.parametrize(
    "check", ["leaklab.assert_no_leak(step)", "lab = leaklab.Lab(step); lab.run(60); lab.experiment()"]
)
def test_no_experiment_in_a_live_process_ends_what_it_keeps(check, tmp_path):
    if "Lab" in check:
        pytest.importorskip("ipywidgets")
    source = f"""
        import contextlib, gc, json, os, tempfile, leaklab

        def step():
            kept.append((tempfile.TemporaryDirectory(dir="."), bytearray(200_000)))
            cycle = [tempfile.TemporaryDirectory(dir=".")]
            cycle.append(cycle)

        kept = []
        gc.disable()
        with contextlib.suppress(AssertionError):
            {check}
        print(json.dumps([len(kept), len(os.listdir()) - 1]))
    """
    command = [sys.executable, write_program(tmp_path, source)]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    steps, folders = json.loads(said.splitlines()[-1])
    assert steps >= 60
    assert folders == 2 * steps


def test_under_steps_garbage_outlasts_the_programs_finally_blocks(tmp_path):
    source = """
        import atexit, gc, time

        class Upload:
            def __del__(self):
                print("ended")

        gc.set_threshold(10**8)
        kept, upload = [], Upload()
        upload.me = upload
        del upload
        atexit.register(lambda: (time.sleep(0.1), print("at exit")))
        try:
            for step in range(10**6):
                kept.append(bytearray(200_000))
                time.sleep(0.004)
        finally:
            print("finally")
    """
    outcome = run_program(tmp_path, source, "--steps", "250")
    assert outcome.process.stdout.split("\n")[:3] == ["finally", "ended", "at exit"]
    names = [record["name"] for record in records_of(outcome, "experiment")]
    assert names[-4:] == ["weigh", "trim", "weigh-garbage", "collect"]
