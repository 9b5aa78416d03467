"""`leaklab run COMMAND`: every Python in it is watched, and all else runs as it would."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

import leaklab
from leaklab.analysis.job.processes import Job
from leaklab.recording.reader import read
from tests.support.jobs import Started, report
from tests.support.running import LEAKLAB, marked_lines, on_the_path, run_command, side_by_side, write_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs a shell and /proc")

PYTHONS = [sys.executable, *filter(None, [os.environ.get("LEAKLAB_OLD_PYTHON")])]
RUN = [*LEAKLAB, "run", "-o", "run.leaklab", "--json", "run.json"]

TRAINER = """
    import os, sys, time, leaklab

    kept = []
    try:
        for step in range(int(sys.argv[1])):
            kept.append(b"x" * 400_000 + bytes(step))  # <-
            time.sleep(0.005)
            leaklab.step()
    finally:
        print("unwound")
    if sys.argv[2:]:
        os.kill(os.getpid(), 9)
"""
# It knows nothing of leaklab, and goes on until the test has seen enough.
UNAWARE = """
    import os, time

    kept = []
    for step in range(10**6):
        kept.append(b"x" * 200_000 + bytes(step))  # <-
        time.sleep(0.02)
        if os.path.exists("stop"):
            break
"""
LOCKED = """
    import threading, leaklab

    lock = threading.Lock()
    for step in range(50):
        leaklab.step()
    with lock:
        lock.acquire()  # <-
"""
SLOW_CHILD = """
    import subprocess, sys

    steps = "import leaklab, time\\nfor _ in range(70):\\n leaklab.step()\\n time.sleep(0.1)"
    subprocess.run([sys.executable, "-c", steps])
"""
SCRIPTS = {
    "plain": ([], "{python} trainer.py 200; exit 7"),
    "killed": (["--redact"], "{python} trainer.py 200 die; true"),
    "steps": (["--steps", "60"], "{python} trainer.py 100000; echo went on"),
    "stall": (["--stall-after", "2", "--on-stall", "stop"], "{python} locked.py; echo went on"),
    "nested": ([], "{python} -m leaklab run -o inner.leaklab --json inner.json sh -c '{python} trainer.py 200; true'"),
}


def result_in(folder, name="run.json"):
    return json.loads((folder / name).read_text())


def assert_the_list_is_named(result, source):
    top = result["findings"][0]
    assert (result["verdict"], top["holder"]) == ("leak", "kept"), result
    assert [top["line"]] == marked_lines(source.lstrip("\n"))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    def run(folder, name):
        options, script = SCRIPTS[name]
        write_program(folder, TRAINER, "trainer.py")
        write_program(folder, LOCKED, "locked.py")
        return folder, run_command(folder, [*RUN, *options, "sh", "-c", script.format(python=sys.executable)])

    return side_by_side(tmp_path_factory, run, SCRIPTS)


def test_a_python_in_a_shell_script_is_diagnosed_and_a_copy_of_the_recording_says_the_same(scripts, tmp_path):
    folder, process = scripts["plain"].result()
    result = result_in(folder)
    assert (process.returncode, process.stdout) == (7, "unwound\n")
    assert_the_list_is_named(result, TRAINER)
    assert (result["steps"], result["ending"]["code"]) == (200, 7)
    assert result["findings"][0]["process"].startswith("trainer.py (pid ")
    (tmp_path / "copy.leaklab").write_bytes((folder / "run.leaklab").read_bytes())
    again = report(tmp_path, "copy.leaklab")
    assert {name: again[name] for name in result} == result


def test_a_killed_child_keeps_its_evidence_and_is_redacted(scripts):
    folder, _ = scripts["killed"].result()
    assert_the_list_is_named(result_in(folder), TRAINER)
    assert any("recorded no end" in note for note in result_in(folder)["notes"])
    assert folder.name not in (folder / "run.leaklab").read_text()


def test_steps_ends_the_whole_job(scripts):
    folder, process = scripts["steps"].result()
    assert (process.returncode, process.stdout) == (0, "unwound\n")
    assert (result_in(folder)["steps"], result_in(folder)["ending"]["how"]) == (60, "stopped")


def test_a_stall_behind_a_shell_is_placed_and_stopped(scripts):
    folder, process = scripts["stall"].result()
    result = result_in(folder)
    assert (process.returncode, process.stdout, result["verdict"]) == (3, "", "stall")
    assert [result["findings"][0]["line"]] == marked_lines(LOCKED.lstrip("\n"))


def test_a_launcher_whose_child_makes_steps_with_little_work_is_no_stall(tmp_path):
    write_program(tmp_path, SLOW_CHILD)
    process = run_command(tmp_path, [*RUN, "--stall-after", "3", "--on-stall", "stop", "train.py"])
    assert (process.returncode, result_in(tmp_path)["steps"]) == (0, 70), process.stderr


def test_an_inner_run_takes_its_own_processes(scripts):
    folder, process = scripts["nested"].result()
    assert (process.returncode, process.stdout) == (0, "unwound\n")
    assert_the_list_is_named(result_in(folder, "inner.json"), TRAINER)
    assert ["trainer.py", "200"] not in [joined.header.command for joined in read(folder / "run.leaklab").joinings]


@pytest.mark.parametrize("python", PYTHONS)
def test_a_child_that_knows_nothing_of_leaklab_is_watched_though_it_has_modules_named_like_pythons(python, tmp_path):
    write_program(tmp_path, UNAWARE + "    import heapq\n    print(heapq.own)", "trainer.py")
    (tmp_path / "heapq.py").write_text("own = 'mine'")
    job = Started(tmp_path, [*RUN, "sh", "-c", f"{python} trainer.py; true"])
    try:
        job.until(lambda: _steps_of_a_child(tmp_path / "run.leaklab") > 150)
        (tmp_path / "stop").touch()
        assert (job.wait(), job.stdout) == (0, "mine\n")
    finally:
        job.kill_group()
    assert_the_list_is_named(result_in(tmp_path), UNAWARE)


def _steps_of_a_child(path):
    if not path.exists() or not path.stat().st_size:
        return 0
    samples = [sample for process in Job(read(path)).joined for sample in process.recording.samples]
    return max((count for sample in samples for count in sample.clocks.values()), default=0)


@pytest.mark.parametrize("python", PYTHONS)
def test_another_python_needs_nothing_installed_even_when_it_is_isolated(python, tmp_path):
    write_program(tmp_path, TRAINER, "trainer.py")
    process = run_command(tmp_path, [*RUN, python, "-I", "-S", "trainer.py", "200"])
    assert (process.returncode, process.stdout) == (0, "unwound\n")
    assert_the_list_is_named(result_in(tmp_path), TRAINER)
    assert result_in(tmp_path)["findings"][0]["process"] is None


@pytest.mark.parametrize("has_its_own", [False, True])
def test_helpers_and_other_programs_run_as_they_would(has_its_own, tmp_path):
    (tmp_path / "site").mkdir()
    if has_its_own:
        (tmp_path / "site" / "sitecustomize.py").write_text("")
    helper = "import sys; print(sys.path, sys.modules.get('sitecustomize'), 'leaklab' in sys.modules)"
    # The sleeper is ended, so that a slow machine cannot make a helper look long.
    patient = "import sys; getattr(sys.modules.get('_leaklab_sleeper'), 'stand_down', int)(); "
    script = f'{sys.executable} -c "{patient}{helper}"; yes | head -1; grep SigIgn /proc/self/status; kill -USR1 $$'
    variables = on_the_path(tmp_path / "site")
    bare = run_command(tmp_path, ["sh", "-c", script], variables)
    watched = run_command(tmp_path, [*RUN, "sh", "-c", script], variables)
    assert (watched.returncode, watched.stdout) == (128 + signal.SIGUSR1, bare.stdout)
    assert (str(tmp_path / "site" / "sitecustomize.py") in bare.stdout) == has_its_own
    assert watched.stderr.lstrip("\n-").startswith(" leaklab ")
    assert str(Path(leaklab.__file__).parent / "watcher") not in watched.stdout
