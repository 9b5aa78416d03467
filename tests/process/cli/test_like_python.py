"""A program prints the same and exits the same under `leaklab run` as under `python`."""

import os
import py_compile
import signal
import zipapp

import pytest

from tests.support.like_python import HEADING, both
from tests.support.running import LEAKLAB, run_program, write_program

SURROUNDINGS = """
    import os, pickle, signal, sys, threading
    import __main__

    class Pickled:
        pass

    print(sys.argv, sys.orig_argv[1:], sys.path, os.getcwd(), sys.flags, sep="\\n")
    print(sorted(globals()), __name__, __file__, __package__, __doc__, __cached__, type(__builtins__))
    print(type(__loader__).__name__, __spec__ and __spec__.name, vars(__main__) is globals())
    print(type(pickle.loads(pickle.dumps(Pickled()))), threading.enumerate() == [threading.main_thread()])
    print([str(signal.getsignal(number)) for number in range(1, 32)], signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(sorted(os.environ.items()), sys.gettrace(), sys.getprofile(), sys.excepthook, sys.getrecursionlimit())
    print(repr(sys.stdin.read()), "tensorflow" in sys.modules, "numpy" in sys.modules)
    print("to standard error", file=sys.stderr)
"""


@pytest.mark.parametrize(
    "words",
    [
        ["job/train.py", "--steps", "3", "-o", "", "two words", "--", "-m", "é"],
        ["link.py"],
        ["-m", "job.train", "--json", "x"],
        ["-m", "job"],
        ["job"],
        ["job.pyz"],
        ["compiled.pyc"],
    ],
    ids=" ".join,
)
def test_surroundings(tmp_path, words):
    (tmp_path / "job").mkdir()
    for name in ("train.py", "__main__.py"):
        script = write_program(tmp_path / "job", SURROUNDINGS, name)
    (tmp_path / "link.py").symlink_to("job/train.py")
    zipapp.create_archive(tmp_path / "job", tmp_path / "job.pyz")
    py_compile.compile(script, tmp_path / "compiled.pyc")
    plain, watched = both(tmp_path, *words)
    assert plain[0] == 0
    assert watched == plain


ENDINGS = {
    "raises from another error": (1, "def f():\n try: 1 / 0\n except Exception as e: raise KeyError('x') from e\nf()"),
    "raises through a wrapped call": (1, "import subprocess\nsubprocess.Popen(['/no/such/program'])"),
    "raises in a thread": (0, "import threading\nthreading.Thread(target=lambda: 1 / 0).start()"),
    "has its own excepthook": (1, "import sys, traceback\nsys.excepthook = traceback.print_exception\n[][1]"),
    "cannot be parsed": (1, "print('never')\nif x\n"),
    "exits with a number": (7, "import atexit, sys\natexit.register(print, 'last')\nsys.exit(263)"),
    "exits with a message": (1, "import sys\nsys.exit('no data')"),
    "exits at once": (5, "import os\nprint('lost in the buffer')\nos._exit(5)"),
    "raises KeyboardInterrupt": (130, "raise KeyboardInterrupt"),
    "becomes another program": (4, "import os\nos.execvp('sh', ['sh', '-c', 'echo new; exit 4'])"),
    "forks": (0, "import os, sys\nif not os.fork(): sys.exit(9)\nprint(os.wait()[1] >> 8)"),
    "joins every thread": (
        0,
        "import threading as t\n[each.join() for each in t.enumerate() if each is not t.main_thread()]\nprint('done')",
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_program_that(tmp_path, name):
    status, source = ENDINGS[name]
    write_program(tmp_path, source)
    plain, watched = both(tmp_path, "train.py")
    assert plain[0] == status
    assert watched == plain


def test_a_module_that_is_missing(tmp_path):
    plain, watched = both(tmp_path, "-m", "not_there")
    assert "No module named not_there" in plain[2]
    assert watched == plain


def test_a_module_of_the_program_named_like_one_of_python(tmp_path):
    write_program(tmp_path, "WHOSE = 'own'", "json.py")
    write_program(tmp_path, "import json\nprint(json.WHOSE)")
    (tmp_path / "elsewhere").mkdir()
    plain, watched = both(tmp_path / "elsewhere", "../train.py")
    assert watched == plain == (0, "own\n", "")


def test_files_opened_after_closing_every_descriptor_stay_clean(tmp_path):
    source = """
        import os, time, leaklab
        os.closerange(3, 256)
        files = [open(f"own-{number}", "w") for number in range(8)]
        for _ in range(40):
            leaklab.step()
        print(sum(os.path.getsize(file.name) for file in files))
    """
    write_program(tmp_path, source)
    plain, watched = both(tmp_path, "train.py")
    assert watched == plain == (0, "0\n", "")
    assert b'"r":"end"' in (tmp_path / "run.leaklab").read_bytes()


COUNTS_SIGNALS = """
    import os, signal, sys, time
    {prelude}
    received = []
    signal.signal(signal.SIGINT, lambda *_: (received.append(1), print("interrupt", flush=True)))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(len(received)))
    print("ready", os.getpid(), flush=True)
    while True:
        time.sleep(0.01)
"""


@pytest.mark.parametrize(
    ("send", "prelude"),
    [(os.killpg, ""), (os.kill, ""), (os.killpg, "os.setpgid(0, 0)")],
    ids=["group", "parent", "own"],
)
def test_each_signal_arrives_once(watch, send, prelude):
    job = watch(COUNTS_SIGNALS.format(prelude=prelude))
    job.until(lambda: "ready" in job.stdout)
    for count in (1, 2):
        send(job.pid, signal.SIGINT)
        job.until(lambda count=count: job.stdout.count("interrupt") >= count)
    os.kill(job.pid, signal.SIGTERM)  # The parent deals with signals in turn, so any second copy comes before this.
    assert job.wait() == 2


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "parent"])
def test_ctrl_c_unwinds_the_program(watch, send):
    source = """
        import time
        try:
            print("ready", flush=True); time.sleep(600)
        finally:
            print("saved")
    """
    job = watch(source)
    job.until(lambda: "ready" in job.stdout)
    send(job.pid, signal.SIGINT)
    outcome = job.outcome()
    assert (outcome.process.returncode, job.stdout) == (130, "ready\nsaved\n")
    traceback = job.stderr.partition(HEADING)[0]
    assert traceback.count("File ") == 1 and traceback.endswith("KeyboardInterrupt\n")
    assert outcome.result["ending"]["how"] == "exception"


def test_nohup_is_inherited(watch):
    job = watch("import signal\nprint(signal.getsignal(signal.SIGHUP).name)", leaklab=["nohup", *LEAKLAB])
    assert (job.wait(), job.stdout) == (0, "SIG_IGN\n")


def test_closed_standard_streams(tmp_path, start):
    write_program(tmp_path, "import sys\nsys.exit(6 if sys.stdout is sys.stderr is sys.stdin is None else 1)")
    assert start(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *LEAKLAB, "run", "train.py"]).wait() == 6


def test_no_depth_of_the_stack_costs_a_page_for_each_call(tmp_path):
    source = """
        import resource

        def faults(depth):
            if depth != 0:
                return depth and faults(depth - 1)
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
            for _ in range(1000):
                faults(None)
            return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

        print(max(faults(depth) for depth in range(500)))
    """
    assert int(run_program(tmp_path, source).process.stdout) < 500
