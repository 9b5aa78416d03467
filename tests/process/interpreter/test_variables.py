"""Local variables are read from a frame's slots, and must be what Python itself would tell."""

import os
import random
import sys
import tempfile
import threading
import weakref

import pytest

from leaklab.watcher.cpython import frame_locals, frames


def function_with_variables_of_every_kind(seed):
    """Arguments and plain variables, each perhaps unset, deleted or used by a closure, inside another function."""
    chance = random.Random(seed)
    arguments, plain, outer = ([f"{kind}{n}" for n in range(chance.randint(1, 5))] for kind in "apo")
    in_closure = [name for name in (*arguments, *plain) if chance.random() < 0.5]
    body = [f"if {chance.random() < 0.8}: {name} = [{name!r}]" for name in plain]
    body += [f"del {name}" for name in arguments if chance.random() < 0.2]
    body += [f"closure = lambda: [{', '.join(in_closure + outer)}]", "return look()"]
    lines = ["def make(look):", *(f" {name} = [{name!r}]" for name in outer), f" def inner({', '.join(arguments)}):"]
    lines += [*(f"  {line}" for line in body), f" return inner({', '.join(f'[{name!r}]' for name in arguments)})"]
    space = {}
    exec("\n".join(lines), space)
    return space["make"]


@pytest.mark.parametrize("seed", range(40))
def test_they_are_the_same_from_this_thread_and_from_another(seed):
    def look():
        frame, thread, from_another = sys._getframe(1), threading.get_ident(), {}

        def read():
            copy = next(f for f in frames.outward(frames.stack_of(thread)) if f.f_code is frame.f_code)
            from_another.update(frame_locals.locals_of(copy))

        reader = threading.Thread(target=read)
        reader.start()
        reader.join()
        return frame_locals.locals_of(frame), from_another, dict(frame.f_locals)

    own, from_another, told_by_python = function_with_variables_of_every_kind(seed)(look)
    assert "closure" in told_by_python
    assert own == from_another == told_by_python


def test_a_frame_that_has_returned_has_none_and_was_not_kept(tmp_path):
    entered, may_return, ended = threading.Event(), threading.Event(), []

    class Batch:
        def __del__(self):
            ended.append(True)

    def work():
        batch, number, folder = Batch(), 7, tempfile.TemporaryDirectory(dir=tmp_path)  # noqa: F841
        known = {"only weakly"}
        reference = weakref.proxy(known)  # noqa: F841
        entered.set()
        may_return.wait()

    thread = threading.Thread(target=work)
    thread.start()
    entered.wait()
    copy = next(frame for frame in frames.outward(frames.stack_of(thread.ident)) if frame.f_code is work.__code__)
    held = frame_locals.locals_of(copy)
    may_return.set()
    thread.join()
    assert (held["number"], ended, frame_locals.locals_of(copy)) == (7, [True], {})
    assert (held["known"], os.listdir(tmp_path)) == ({"only weakly"}, [])
