"""Another thread's stack is read in one go, and none of its frames is held afterwards.

Nothing is left to chance: wherever Python could switch threads, the program makes the other thread
return and call anew. Holding a frame then keeps its variables alive, on every Python. On 3.11,
where walking a stack can start a collection, it would also read memory that has been freed.
"""

import subprocess
import sys

import pytest

from tests.support.running import write_program

PROGRAM = """
    import gc, sys, threading
    from leaklab.watcher.cpython import frame_locals, frames

    may_return, has_arrived, is_moving = threading.Lock(), threading.Lock(), threading.Lock()
    may_return.acquire()
    has_arrived.acquire()
    freed = returns = outlived = 0

    class Batch:
        def __del__(self):
            global freed
            freed += 1

    def innermost():
        batch = Batch()
        has_arrived.release()
        may_return.acquire()

    def down(depth):
        return down(depth - 1) if depth else innermost()

    def work():
        global returns, outlived
        while True:
            down(returns % 5)
            returns += 1
            outlived += freed < returns

    def move_the_other_thread(*_):
        if threading.get_ident() != other.ident and is_moving.acquire(blocking=False):
            may_return.release()
            has_arrived.acquire()
            is_moving.release()

    def at_each_instruction(frame, event, argument):
        frame.f_trace_opcodes = True
        move_the_other_thread()
        return at_each_instruction

    def read():
        top = {top}
        frame_locals.locals_of(top)
        return [frame.f_code.co_name for frame in frames.outward(top)]

    other = threading.Thread(target=work, daemon=True)
    other.start()
    has_arrived.acquire()
    {collect_at_each_allocation}
    sys.settrace(at_each_instruction)
    stacks = [read() for _ in range(3)]
    sys.settrace(None)
    gc.callbacks.clear()
    assert returns > 10
    for names in stacks:
        assert "innermost" in names, names
    print("held" if outlived else "free", all(names[-1] == "_bootstrap" for names in stacks))
"""
COLLECT_AT_EACH_ALLOCATION = "gc.callbacks.append(move_the_other_thread); gc.set_threshold(1, 10**6, 10**6)"


def printed(folder, top, collections):
    source = PROGRAM.format(top=top, collect_at_each_allocation=collections)
    process = subprocess.run(
        [sys.executable, write_program(folder, source)], capture_output=True, text=True, timeout=300
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.split()


@pytest.mark.parametrize("collections", ["", COLLECT_AT_EACH_ALLOCATION], ids=["seldom", "always"])
def test_a_stack_that_keeps_changing_is_read_whole_and_not_held(tmp_path, collections):
    assert printed(tmp_path, "frames.stack_of(other.ident)", collections) == ["free", "True"]


def test_the_plain_way_to_read_a_stack_would_be_caught(tmp_path):
    assert printed(tmp_path, "sys._current_frames()[other.ident]", "")[0] == "held"
