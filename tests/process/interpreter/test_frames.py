import subprocess
import sys

# Collections come at every allocation, and their callback lets the other thread run, as a session's own can.
WALKING = """
import gc, threading, time
from leaklab.watcher.cpython import frames

def down(depth):
    return down(depth - 1) if depth else time.sleep(0)

def other_work(*values):
    a = b = c = d = e = f = g = True
    return other_work(*values[1:]) if values else time.sleep(0)

def work():
    while True:
        down(12)
        other_work(*range(6))

worker = threading.Thread(target=work, daemon=True)
worker.start()
gc.callbacks.append(lambda *_: time.sleep(0))
gc.set_threshold(1, 10**6, 10**6)
names = set()
for _ in range(400):
    frame, kept = frames.stacks()[worker.ident], []
    while frame is not None:
        kept.append(frame)
        names.add(frame.f_code.co_name)
        frame = frame.f_back
    assert kept[-1].f_code.co_name == "_bootstrap"
print(gc.isenabled(), "work" in names)
"""


def test_another_threads_stack_is_walked_safely_while_it_changes():
    process = subprocess.run([sys.executable, "-c", WALKING], capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stdout) == (0, "True True\n"), process.stderr
