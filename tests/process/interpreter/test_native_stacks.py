"""Windows under memray: what they find, and that the program cannot notice them."""

import os
import signal
import sys
import textwrap

import psutil
import pytest

from tests.process.interpreter.twins import records_of
from tests.support.jobs import Watched, until
from tests.support.running import run_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="native stacks are taken on Linux")

LEAKING = """
    import os, sqlite3, sys, threading, time
    import leaklab, recorded

    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.execute("create table rows (data blob)")

    def insert():
        database.execute("insert into rows values (?)", (bytes(250_000),))  # <-

    def is_tracked():
        return threading.getprofile() is not None

    def step(work=insert):
        work()
        time.sleep(0.001)
        leaklab.step()

    def step_into_a_window(work=insert):
        for _ in range(2000):
            step(work)
            if is_tracked():
                return
        raise SystemExit("no window was opened")
"""


def program(rest):
    return textwrap.dedent(LEAKING) + textwrap.dedent(rest)


def test_what_another_thread_leaks_is_measured_at_its_line_and_nothing_is_left_in_the_job(tmp_path):
    source = program("""
        from concurrent.futures import ThreadPoolExecutor

        def on_the_writer(writer=ThreadPoolExecutor(1)):
            writer.submit(insert).result()

        step_into_a_window(on_the_writer)
        while is_tracked():
            step(on_the_writer)
        for _ in range(40):
            step(on_the_writer)
        try:
            os.wait()
        except ChildProcessError:
            print("no child")
        recorded.wait_for("native")
        print("memray" in sys.modules, sys.getprofile(), hasattr(threading.Thread, "_name"))
    """)
    outcome = run_program(tmp_path, source)

    assert outcome.process.stdout == "no child\nFalse None False\n"
    assert outcome.process.stderr.lstrip().startswith("---")
    top = outcome.top
    assert (top["kind"], top["certainty"], top["line"]) == ("native", "measured", *outcome.marked_lines)
    assert top["facts"]["native_function"].startswith("sqlite3") or "sqlite" in top["facts"]["native_library"]
    assert top["bytes_per_step"] == pytest.approx(275_000, rel=0.2)


def test_the_tracking_ends_before_a_fork(tmp_path):
    source = program("""
        step_into_a_window()
        child = os.fork()
        if not child:
            os._exit(is_tracked() + hasattr(threading.Thread, "_name"))
        print(is_tracked(), os.waitpid(child, 0)[1])
    """)
    assert run_program(tmp_path, source).process.stdout == "False 0\n"


def test_the_tracking_outlasts_the_import_of_python_and_not_that_of_an_extension(tmp_path):
    (tmp_path / "plain.py").touch()
    source = program("""
        step_into_a_window()
        import plain
        print(is_tracked())
        import markupsafe._speedups
        print(is_tracked())
    """)
    assert run_program(tmp_path, source).process.stdout == "True\nFalse\n"


def test_a_program_that_takes_up_memray_in_a_window_gets_it_for_good(tmp_path):
    source = program("""
        step_into_a_window()
        import memray
        with memray.Tracker("own.bin"):
            for _ in range(300):
                step()
        leaked = memray.FileReader("own.bin").get_leaked_allocation_records()
        print(sum(record.size for record in leaked) > 300 * 250_000)
    """)
    assert run_program(tmp_path, source).process.stdout == "True\n"


def test_a_kill_in_a_window_leaves_no_file_and_a_recording_that_is_diagnosed(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    source = program("""
        step_into_a_window()
        print("tracked", flush=True)
        time.sleep(200)
    """)
    job = Watched(tmp_path, source, env={"TMPDIR": str(scratch)})
    until(lambda: job.stdout)
    descriptors = f"/proc/{job.job_pid}/fd"
    targets = [os.path.realpath(f"{descriptors}/{number}") for number in os.listdir(descriptors)]
    psutil.Process(job.job_pid).send_signal(signal.SIGKILL)

    assert job.outcome().result["verdict"] == "leak"
    assert any(target.startswith(f"{scratch}/#") for target in targets)  # So the kernel calls a file without a name.
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("setup", "options", "told"),
    [
        ("import cProfile", [], "the program uses a profiler"),
        ("import memray", [], "the program uses memray"),
        ("sys.path[:] = [path for path in sys.path if 'site-packages' not in path]", [], "memray is not installed"),
        ("", ["--safe"], None),
        ("", ["--without", "native-stacks"], None),
    ],
)
def test_no_window_is_opened(tmp_path, setup, options, told):
    source = program(f"""
        {setup}
        for _ in range(250):
            step()
            assert not is_tracked()
    """)
    outcome = run_program(tmp_path, source, *options)

    assert (outcome.process.returncode, outcome.result["verdict"], records_of(outcome, "native")) == (0, "leak", [])
    gaps = [gap for gap in outcome.result["unseen"] if gap.startswith("Native stacks")]
    assert [told in gap for gap in gaps] == [True] * bool(told)
