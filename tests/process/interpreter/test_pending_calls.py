"""Calls that the watcher's thread hands to the main thread."""

import subprocess
import sys

from tests.support.running import write_program

ASKED_WHILE_BUSY = """
    import sys, threading
    from leaklab.watcher.cpython import pending_calls

    done = []

    def second():
        done.append("second")

    def first():
        asker = threading.Thread(target=pending_calls.on_main_thread, args=[second])
        asker.start()
        asker.join()
        (lambda: done.append("first"))()

    sys.settrace(lambda *_: None)
    threading.Thread(target=pending_calls.on_main_thread, args=[first]).start()
    while len(done) < 2:
        sum(range(100))
    print(*done)
"""


def test_a_call_that_comes_during_another_does_not_hang_a_traced_program(tmp_path):
    script = write_program(tmp_path, ASKED_WHILE_BUSY)
    assert subprocess.check_output([sys.executable, script], text=True, timeout=120) == "first second\n"
