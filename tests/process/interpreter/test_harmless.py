"""The watcher keeps none of the program's objects alive, and its own failures stay its own."""

import json
import subprocess
import sys

import pytest

import leaklab
from leaklab.watcher.heap.census import CensusTaker
from tests.support.recordings import records
from tests.support.running import run_program, write_program

# With the collector off, an object that leaklab caught in a cycle of its own would stay for good.
DROPS_EVERYTHING = """
    import ctypes, gc, json, threading, time, weakref
    import numpy as np

    gc.disable()
    libc, alive, kept = ctypes.CDLL(None), weakref.WeakSet(), []
    libc.malloc.restype = ctypes.c_void_p

    class Batch:
        def __init__(self):
            self.parts = [np.ones(10)]
            alive.add(self)

    def batches():
        shard = Batch()
        for _ in range(3):
            batch = Batch()
            time.sleep(0.002)
            yield batch, shard

    def step():
        for batch in batches():
            scratch = Batch()
        kept.append(np.ones(20_000))
        ctypes.memset(libc.malloc(200_000), 1, 200_000)

    def main():
        for number in range(500):
            step()

    main()
    for _ in range(3000):  # The watcher's thread may still be in its last look at the loop.
        if alive:
            time.sleep(0.01)
    print(json.dumps(len(alive)))
"""


def test_censuses_windows_and_polls_keep_nothing_alive(tmp_path):
    run = run_program(tmp_path, DROPS_EVERYTHING)
    assert records(run.recording, "window")
    assert any("types" in census for census in records(run.recording, "census")[:-1])
    assert json.loads(run.process.stdout) == 0
    assert {finding["kind"] for finding in run.result["findings"]} == {"native", "python-container"}


def test_a_census_runs_none_of_the_programs_code(tmp_path):
    source = """
        import time, weakref
        import numpy as np

        def called(*_):
            print("called")
            raise RuntimeError

        class Touchy(list):
            __len__ = __iter__ = __getitem__ = __repr__ = __eq__ = __bool__ = __sizeof__ = __getattr__ = called
            __class__ = property(called)

        class Gone:
            pass

        dead, touchy = weakref.proxy(Gone()), Touchy()
        for step in range(300):
            touchy.append(np.ones(20_000))
            time.sleep(0.005)
    """
    run = run_program(tmp_path, source)
    assert run.process.stdout == ""
    assert run.top["holder"] == "touchy"


def test_a_failing_probe_switches_itself_off_and_says_so(monkeypatch):
    calls = []

    def fail(*_):
        calls.append(1)
        raise ZeroDivisionError("a fault in the probe")

    monkeypatch.setattr(CensusTaker, "take", fail)
    with leaklab.watch() as run:
        for _ in range(100):
            leaklab.step()
    assert run.result.steps == 100
    assert len(calls) == 1
    assert any("census probe is switched off" in note and "a fault in the probe" in note for note in run.result.notes)


def test_tracemalloc_is_never_stopped_under_a_step_that_has_let_go_of_the_gil(tmp_path):
    """In a plain loop it is the watcher's thread that ends a window, and NumPy allocates without the GIL.

    Only a Python before 3.12.9, or 3.13 before 3.13.2, crashes then, and only by chance: hence the many windows.
    """
    source = """
        import _tracemalloc, threading, time
        import numpy as np
        from leaklab.watcher.core.recorder import Recorder
        from leaklab.watcher.session.allocation_window import AllocationWindow

        signal = np.ones((64, 512), "float32")
        for _ in range(150):
            window = AllocationWindow(Recorder(print), 1)
            assert window.start()
            watcher = threading.Timer(0.002, window.cancel)
            watcher.start()
            deadline = time.monotonic() + 60
            while _tracemalloc.is_tracing():
                assert time.monotonic() < deadline
                np.abs(np.fft.rfft(signal * np.hanning(512).astype("float32")))
            watcher.join()
    """
    process = subprocess.run([sys.executable, write_program(tmp_path, source)], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


def test_a_huge_heap_is_not_listed_and_its_leak_is_still_found(tmp_path):
    source = """
        import time, leaklab
        corpus = [float(number) for number in range(3_000_000)]
        kept = []
        for _ in range(200):
            kept.append(b"x" * 200_000 + bytes(len(kept)))
            time.sleep(0.01)
            leaklab.step()
    """
    outcome = run_program(tmp_path, source)
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")
    assert any("were not counted while the heap had more" in note for note in outcome.result["notes"])


ENDS_IN_A_WINDOW = """
    import atexit, sys, threading, time, leaklab

    class Item:
        def __del__(self):
            print("freed")

    def train():
        kept = [Item()]
        while sys.gettrace() is None:
            kept.append(bytearray(100_000))
            time.sleep(0.005)
            leaklab.step()
        sys.exit()

    atexit.register(print, "exit handler")
"""


@pytest.mark.parametrize("start", ["train()", "threading.Thread(target=train).start()"])
def test_a_window_that_is_open_when_the_program_ends_does_not_keep_its_containers(tmp_path, start):
    outcome = run_program(tmp_path, f"{ENDS_IN_A_WINDOW}    {start}\n")
    assert outcome.process.stdout == "freed\nexit handler\n", outcome.process.stderr


def test_a_window_that_cannot_open_does_not_keep_its_containers(tmp_path):
    source = """
        import gc, sys, time, leaklab

        class Item:
            def __del__(self):
                print("freed")

        def train():
            kept = [Item()]
            for step in range(200):
                kept.append(bytearray(300_000))
                time.sleep(0.005)
                leaklab.step()

        gc.disable()
        sys.settrace(lambda *_: None)  # As a debugger does.
        train()
        print("trained")
    """
    outcome = run_program(tmp_path, source)
    assert outcome.process.stdout == "freed\ntrained\n", outcome.process.stderr
