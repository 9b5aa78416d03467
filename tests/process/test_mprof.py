"""The files that the real `mprof run` writes can be read. How they are judged is tested on made-up ones."""

import sys

import pytest

import leaklab
from tests.support.running import run_command, write_program

# Each of its three sizes stays until mprof has written it down, which mprof does for 50 readings at a time.
GROWS = """
    import os, time
    kept = []
    for _ in range(3):
        kept.append(b"x" * 100_000_000)
        for _ in range(2):
            written = os.path.getsize("run.dat")
            while os.path.getsize("run.dat") == written:
                time.sleep(0.01)
"""


@pytest.mark.parametrize("words", [["train.py"], ["--multiprocess", "parent.py"]], ids=["alone", "multiprocess"])
def test_a_real_file_is_read(tmp_path, words):
    write_program(tmp_path, GROWS)
    write_program(tmp_path, "import subprocess, sys\nsubprocess.run([sys.executable, 'train.py'])", "parent.py")
    (tmp_path / "run.dat").touch()
    done = run_command(tmp_path, [sys.executable, "-m", "mprof", "run", "-T", "0.005", "-o", "run.dat", *words])
    assert done.returncode == 0, done.stderr
    run = leaklab.load(tmp_path / "run.dat")
    assert 300e6 < run.result.peak_bytes < 400e6
    assert not any("damaged" in note for note in run.result.notes)
    assert "mprof does not record it" in str(run) and "killed" not in str(run)
