"""`leaklab attach`, on processes that know nothing of leaklab."""

import json
import os
import signal
import sys

import pytest

from leaklab.supervisor import py_spy
from tests.support.jobs import command, leaklab_after, report
from tests.support.recordings import records
from tests.support.running import LEAKLAB, write_program

# It grows by the clock, and so catches up after it was held back.
GROWS = """
    import time
    print("ready", flush=True)
    kept, began = [], time.monotonic()
    while True:
        while len(kept) < 100 * min(time.monotonic() - began, 100):
            kept.append(b"x" * 200_000)
        time.sleep(0.01)
"""
SPIKES = """
    import os, time
    print("ready", flush=True)
    while not os.path.exists("go"):
        time.sleep(0.01)
    large = b"x" * 300_000_000
    del large
    print("over", flush=True)
    while not os.path.exists("stop"):
        time.sleep(0.01)
    raise SystemExit(7)
"""


@pytest.fixture
def attached(tmp_path, start):
    def attach(source, *options, through=()):
        target = start([*through, sys.executable, write_program(tmp_path, source)], name="target")
        target.until(lambda: "ready" in target.stdout)
        watcher = start([*LEAKLAB, "attach", target.pid, "-o", "seen.leaklab", "--json", "seen.json", *options])
        watcher.after_more_samples = lambda count: after_more_samples(watcher, count)
        watcher.result = lambda: json.loads((tmp_path / "seen.json").read_text())
        return target, watcher

    def after_more_samples(watcher, count):
        wanted = len(records(tmp_path / "seen.leaklab", "sample")) + count
        watcher.until(lambda: len(records(tmp_path / "seen.leaklab", "sample")) >= wanted)

    return attach


def test_a_leak_is_forecast_and_ctrl_c_leaves_the_process_alone(tmp_path, attached):
    target, watcher = attached(GROWS, "--limit", "10GB", "--fail-on", "leak", "--html", "seen.html")
    watcher.after_more_samples(35)
    assert report(tmp_path, "seen.leaklab")["ending"]["how"] == "running"
    os.killpg(watcher.pid, signal.SIGINT)
    assert watcher.wait() == 3 and target.process.poll() is None
    result = watcher.result()
    assert (result["verdict"], result["ending"]["how"], result["findings"]) == ("leak", "running", [])
    assert result["forecast"]["limit_bytes"] == 10e9 and result["forecast"]["seconds_to_limit"] > 0
    assert "not steps, holders" in watcher.stdout and (tmp_path / "seen.html").exists()


def test_a_brief_spike_and_the_exit_status(tmp_path, attached):
    target, watcher = attached(SPIKES)
    watcher.after_more_samples(18)
    (tmp_path / "go").touch()
    target.until(lambda: "over" in target.stdout)
    watcher.after_more_samples(18)
    (tmp_path / "stop").touch()
    assert watcher.wait() == 0
    result = watcher.result()
    assert result["verdict"] == "spike" and abs(result["findings"][0]["bytes"] - 300e6) < 30e6
    assert result["ending"].items() >= {"how": "exit", "code": 7}.items()


def test_idleness_and_a_kill(attached):
    target, watcher = attached("import time\nprint('ready', flush=True)\ntime.sleep(600)", "--stall-after", "1")
    watcher.until(lambda: "has been idle" in watcher.stderr)
    os.kill(target.pid, signal.SIGKILL)
    assert watcher.wait() == 0
    result = watcher.result()
    assert (result["verdict"], result["ending"]["detail"]) == ("stall", "SIGKILL")
    assert result["findings"][0]["kind"] == "starved-input"


IN_A_WORKER = """
    import multiprocessing, threading
    def load(number):
        print("ready", flush=True)
        threading.Event().wait()
    multiprocessing.get_context("fork").Pool(2).map(load, [1])
"""


@pytest.mark.skipif(py_spy.find() is None, reason="needs py-spy")
def test_py_spy_shows_the_worker_that_is_stuck(tmp_path, attached):
    _, watcher = attached(IN_A_WORKER, "--stall-after", "1")
    watcher.until(lambda: "has been idle" in watcher.stderr)
    os.killpg(watcher.pid, signal.SIGINT)
    assert watcher.wait() == 0
    if "py-spy could not read" in watcher.stdout:
        pytest.skip("this user may not trace the process")
    line = watcher.result()["findings"][0]["line"]
    assert "Event().wait()" in (tmp_path / "train.py").read_text().splitlines()[line - 1]


def test_the_children_of_a_shell_count_and_keep_it_from_seeming_idle(attached):
    _, watcher = attached(GROWS, "--stall-after", "2.5", through=["sh", "-c", '"$@"; true', "sh"])
    watcher.after_more_samples(40)  # Four seconds or more.
    os.killpg(watcher.pid, signal.SIGINT)
    assert watcher.wait() == 0
    result = watcher.result()
    assert (result["verdict"], result["findings"][0]["kind"]) == ("leak", "child-process"), watcher.stdout
    assert not any("idle" in note for note in result["notes"])


def test_it_ends_by_itself_after_a_duration(attached):
    target, watcher = attached(SPIKES, "--duration", "0.3")
    assert watcher.wait() == 0 and target.process.poll() is None
    assert watcher.result()["ending"]["how"] == "running"


def test_an_ending_that_the_system_does_not_tell(start):
    target = start(["sleep", "600"], name="target")
    untold = leaklab_after("from leaklab.supervisor import attachment\nattachment.zombie_status = lambda pid: None")
    watcher = start([*untold, "attach", target.pid])
    watcher.until(lambda: "watching" in watcher.stderr)
    target.kill_group()
    assert watcher.wait() == 0 and "How the program ended is not known: it has ended" in watcher.stdout


def test_a_process_that_has_ended_is_refused(tmp_path, start):
    target = start(["true"])
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    done = command(tmp_path, "attach", target.pid)
    assert (done.returncode, done.stderr) == (2, f"leaklab: process {target.pid} has ended\n")
