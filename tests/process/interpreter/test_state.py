"""The interpreter's state is the program's. Each program here leaks, so that every probe has its turn."""

import subprocess
import sys
import textwrap

import pytest

from tests.process.interpreter.twins import records_of, run_twins
from tests.support.running import run_program, write_program

# The watcher counts this plain loop from outside. Where it falls behind, the loop slows down until it has caught up.
LEAKING = r"""
import gc, os, re, signal, sys, threading, time, warnings

def watcher_lags(step):
    if not os.path.exists("run.leaklab"):
        return False
    with open("run.leaklab") as recording:
        counts = re.findall(r'"clocks":."\d+":(\d+)', recording.read())
    return max(map(int, counts), default=0) < 0.7 * step - 20

{before}
kept, lags = [], False
for step in range(250):
    kept.append(bytearray(200_000))
{each_step}
    if lags or step % 20 == 0:
        lags = watcher_lags(step)
    time.sleep(0.2 if lags else 0.004)
{after}
"""

# What comes before the loop, in each step, and after it.
PROGRAMS = {
    "collector's thresholds": (
        "ballast, seen = [[number] for number in range(100_000)], set()",
        """
        old = gc.get_threshold()
        gc.set_threshold(50_000)
        time.sleep(0.002)
        gc.set_threshold(*old)
        seen.add((old, gc.isenabled()))
        """,
        "print(seen)",
    ),
    "collector's switch, read by a thread": (
        """
        ballast, seen = [[number] for number in range(100_000)], set()
        def look():
            while True:
                seen.add(gc.isenabled())
                time.sleep(0.001)
        threading.Thread(target=look, daemon=True).start()
        """,
        "",
        "print(seen)",
    ),
    "garbage while the collector is off": (
        """
        gc.disable()
        class Node:
            def __del__(self):
                ended.append(1)
        ended = []
        import atexit
        atexit.register(lambda: print(len(ended)))
        """,
        "node = Node(); node.me = node",
        "",
    ),
    "its own tracemalloc, imported late": (
        "",
        """
        if step > 60 and step % 10 == 0:
            import tracemalloc
            assert not tracemalloc.is_tracing()
            tracemalloc.start()
        if step > 70 and step % 10 == 5:
            tracemalloc.take_snapshot()
            tracemalloc.stop()
        """,
        "print('done')",
    ),
    "the dict that locals() gave": (
        """
        def report(rate, depth):
            for number, (name, value) in enumerate(locals().items()):
                time.sleep(0.004)
        """,
        "report(0.1, 3)",
        "print('done')",
    ),
    "a temporary folder that a thread drops": (
        """
        import tempfile
        left, going = [], True
        def unpack():
            folder = tempfile.TemporaryDirectory(dir=".")
            time.sleep(0.003)
            return folder.name
        def work():
            while going:
                left.append(os.path.exists(unpack()))
        worker = threading.Thread(target=work)
        worker.start()
        """,
        "",
        "going = False; worker.join(); print(any(left))",
    ),
    "descriptors, closed and given out anew": (
        "numbers = [os.open(os.devnull, os.O_RDONLY)]",
        """
        if step == 100:
            os.closerange(3, 2048)
            logs = [open(f"{number}.log", "w") for number in range(8)]
            for log, number in zip(logs, range(900, 908)):
                os.dup2(log.fileno(), number)
                log.write("result")
        """,
        """
        print(numbers, [os.write(number, b"more") for number in range(900, 908)])
        import atexit
        atexit.register(lambda: [log.close() for log in logs])
        """,
    ),
    "signals, blocked and waited for": (
        "waited = [signal.SIGTERM, signal.SIGURG, signal.SIGUSR2]; signal.pthread_sigmask(signal.SIG_BLOCK, waited)",
        "step in (50, 100, 150) and os.kill(os.getpid(), waited[step // 50 - 1])",
        "print(sorted(signal.sigwait(waited) for _ in waited), sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])))",
    ),
    "warnings of a fork": (
        "warnings.simplefilter('always')",
        """
        if step % 50 == 0:
            if os.fork() == 0:
                os._exit(0)
            os.wait()
        """,
        "print('done')",
    ),
    "the line that a wrapped function's warning names": (
        "import subprocess",
        "",
        """
        class Loud(threading.Thread):
            @property
            def daemon(self):
                warnings.warn("asked", DeprecationWarning, stacklevel=3)
                return False
        Loud().start()
        """,
    ),
}


def leaking(before, each_step, after):
    each_step = textwrap.indent(textwrap.dedent(each_step), "    ")
    return LEAKING.format(before=textwrap.dedent(before), each_step=each_step, after=textwrap.dedent(after))


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_program_finds_as_it_left(name, tmp_path):
    outcome = run_twins(tmp_path, leaking(*PROGRAMS[name]))
    assert outcome.process.returncode == 0, outcome.process.stderr
    assert (outcome.result["verdict"], outcome.top["holder"]) == ("leak", "kept")


def test_a_loop_under_settrace_loses_no_write_of_another_thread(tmp_path):
    source = """
        import sys, threading, time

        def main():
            done, is_hooked, writes = 0, False, []
            def count():
                nonlocal done
                while sum(writes) < 100:  # Until so many were made under the hook.
                    done += 1
                    writes.append(is_hooked)
                    time.sleep(0.001)
            counter = threading.Thread(target=count)
            counter.start()
            while counter.is_alive():
                locals()
                is_hooked = sys.gettrace() is not None
            print(len(writes) - done)

        main()
    """
    assert run_program(tmp_path, source).process.stdout == "0\n"


@pytest.mark.parametrize("made_before", [0, 300, 700])
@pytest.mark.parametrize("made_meanwhile", [0, 250])
def test_a_poll_starts_no_collection_however_near_one_is(tmp_path, made_before, made_meanwhile):
    """One that it started would run the program's finalizers on the watcher's thread."""
    source = f"""
        import gc
        from leaklab.watcher.cpython.collector import Headroom

        class Thing:
            pass

        def make(count):
            return [Thing() for _ in range(count)]

        room, collections = Headroom(), []
        gc.set_threshold(700)
        gc.collect()
        room.make()  # On Python 3.10 a function's first call makes its frame, which is an object too.
        room.give_back()
        gc.collect()
        gc.callbacks.append(lambda phase, _: collections.append(phase))
        before = []
        while gc.get_count()[0] < {made_before}:
            before.append(Thing())
        room.make()
        meanwhile = make({made_meanwhile})
        make(300)  # The poll's own.
        room.give_back()
        make(10)
        print(len(collections), gc.get_count()[0] > {made_before} - 50)
    """
    script = write_program(tmp_path, source)
    assert subprocess.check_output([sys.executable, script], text=True, timeout=120) == "0 True\n"


@pytest.mark.parametrize(
    "inside",
    [
        "threading.Thread(target=pending_calls.on_main_thread, args=[interrupt]).start()",
        "settrace.LineHook(interrupt).start()",
    ],
)
def test_a_ctrl_c_that_lands_in_leaklabs_code_reaches_the_program(inside, tmp_path):
    source = f"""
        import signal, threading, time
        from leaklab.watcher.cpython import pending_calls, settrace

        def interrupt(*_):
            if not sent:
                sent.append(True)
                signal.raise_signal(signal.SIGINT)

        sent = []
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def wait():
            while True:
                time.sleep(0.01)

        try:
            {inside}
            wait()
        except KeyboardInterrupt:
            print("interrupted")
    """
    script = write_program(tmp_path, source)
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (process.stdout, process.stderr) == ("interrupted\n", "")


def test_every_error_that_an_alarm_raises_reaches_the_program(tmp_path):
    """The steps do nothing else, so nearly every alarm goes off inside a probe."""
    source = """
        import signal, leaklab

        def ring(number, frame):
            global raised
            raised += 1
            raise ERRORS[raised % len(ERRORS)]()

        ERRORS = (TimeoutError, RuntimeError, ValueError, KeyError, MemoryError)
        step = leaklab.step
        signal.signal(signal.SIGALRM, ring)
        kept, raised, caught = [[[number] for number in range(2000)]], 0, 0

        def step_until_it_rings():  # Python 3.13.0 lets an error escape from a `try` that ends with a loop.
            before = raised
            signal.setitimer(signal.ITIMER_REAL, 0.0003)
            while raised == before:
                kept.append(bytearray(2000))
                step()

        for _ in range(600):
            try:
                step_until_it_rings()
            except ERRORS:
                caught += 1
        print(raised - caught)
    """
    outcome = run_program(tmp_path, source)
    assert outcome.process.stdout == "0\n", outcome.process.stderr
    assert records_of(outcome, "census")


def test_a_program_that_forks_is_watched_afterwards(tmp_path):
    source = leaking("if os.fork() == 0: os._exit(0)", "", "")
    assert run_program(tmp_path, source).result["steps"] > 100
