"""A signal of any number reaches the job once, and leaklab stops and goes on with the job."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.jobs import until
from tests.support.running import LEAKLAB, PATIENCE, write_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses real-time signals")

# The wakeup descriptor gets a byte for each delivery, even where Python runs the handler once for two.
LISTS_SIGNALS = """
    import os, signal
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, lambda *_: None)
    print("ready", flush=True)
    while (number := os.read(reading, 1)[0]) != signal.SIGRTMAX:
        print(number, flush=True)
"""


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "parent"])
def test_every_signal_arrives_once(watch, send):
    numbers = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGRTMAX})
    job = watch(LISTS_SIGNALS)
    job.until(lambda: "ready" in job.stdout)
    for number in numbers:
        send(job.pid, number)
        job.until(lambda number=number: str(int(number)) in job.stdout.split())
    os.kill(job.pid, signal.SIGRTMAX)
    assert job.wait() == 0
    assert [int(word) for word in job.stdout.split()[1:]] == numbers


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "parent"])
def test_ctrl_z_and_fg(tmp_path, send):
    write_program(tmp_path, "import os\nprint(os.getpid(), flush=True)\ninput()\nraise SystemExit(7)")
    pipe = subprocess.PIPE

    def as_a_shell_does():
        os.setpgid(0, 0)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    words = [*LEAKLAB, "run", "train.py"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=pipe, stdout=pipe, preexec_fn=as_a_shell_does) as parent:
        try:
            both = [psutil.Process(int(parent.stdout.readline())), psutil.Process(parent.pid)]
            send(parent.pid, signal.SIGTSTP)
            until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in both))
            assert os.waitid(os.P_PID, parent.pid, os.WSTOPPED).si_status == signal.SIGTSTP
            send(parent.pid, signal.SIGCONT)
            parent.communicate(b"\n", timeout=PATIENCE)
            assert parent.returncode == 7
        finally:
            parent.kill()


def test_a_frozen_job_with_its_own_handler_is_not_sent_the_stack_signal(watch):
    source = """
        import ctypes, os, signal, time, leaklab
        signal.signal(signal.SIGURG, lambda *_: print("disturbed", flush=True))
        for _ in range(100):  # Steps, since the watcher must have given a sign of life first.
            time.sleep(0.01)
            leaklab.step()
        ctypes.PyDLL(None).read(os.pipe()[0], ctypes.c_buffer(1), 1)
    """
    job = watch(source, "--stall-after", "0.5", "--on-stall", "stop")
    assert (job.wait(), job.stdout) == (3, "")
