"""What passes between the parent and the job: the command line, and the job's stacks."""

import ast
import json
import os
import signal
import sys
import threading

import pytest

from leaklab.supervisor import job_process, proc_status
from leaklab.supervisor.job_stacks import parse_stacks
from leaklab.supervisor.options import OutputOptions, Program, RunOptions
from leaklab.watcher.session.launcher import Settings

DUMP = r"""Thread 0x00007f02 (most recent call first):
  File "/lib/threading.py", line 327 in wait
  File "/job/caf\xe9.py", line 12 in feed

Current thread 0x00007f01 (most recent call first):
  File "/job/train.py", line 30 in <module>
"""


def test_the_launcher_understands_the_command():
    options = RunOptions(Program("train.py", ("--lr", "1")), OutputOptions(limit=5), steps=9)
    command = job_process.command(options, "run.leaklab", "status", "stacks")
    bootstrap, _, told, *arguments = command[command.index("-c") + 1 :]
    ast.parse(bootstrap, feature_version=(3, 7))
    settings = Settings(**json.loads(told))
    assert (settings.target, settings.limit, settings.steps) == ("train.py", 5, 9)
    assert (settings.recording, settings.status, settings.stacks) == ("run.leaklab", "status", "stacks")
    assert arguments == ["--lr", "1"]


def test_a_dump_gives_the_oldest_thread_first_and_files_by_their_real_names():
    assert parse_stacks(DUMP) == [
        (0x7F01, [("/job/train.py", 30, "<module>")]),
        (0x7F02, [("/lib/threading.py", 327, "wait"), ("/job/café.py", 12, "feed")]),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_what_linux_tells_of_this_process():
    pid = os.getpid()
    thread = threading.get_native_id()
    assert proc_status.is_ready_to_run(pid, thread)
    assert proc_status.wakings(pid, thread) is not None
    assert proc_status.wakings(pid, 0) is None
    assert proc_status.highest_resident(pid) > 5_000_000
    assert not proc_status.handles_signal(pid, signal.SIGURG)
    earlier = signal.signal(signal.SIGURG, lambda *_: None)
    try:
        assert proc_status.handles_signal(pid, signal.SIGURG)
    finally:
        signal.signal(signal.SIGURG, earlier)
