"""From native stacks to owners, and when a window is due."""

from types import SimpleNamespace

import pytest

from leaklab.model.site import Site
from leaklab.model.units import KB, MB
from leaklab.recording.records import NativeFrame
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.native import owners
from leaklab.watcher.native.symbols import short_name
from leaklab.watcher.session.native_stacks import NativeStacks

LINE = Site("/job/train.py", 4)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("sqlite3Malloc", "sqlite3Malloc"),
        ("a::Table<long, std::pair<int, int> >::Prepare(unsigned long) const", "a::Table::Prepare"),
        ("std::unique_ptr<a::B> a::(anonymous namespace)::Make<int>(void (*)(int))", "a::Make"),
        ("a::Run(int)::$_8::operator()(long) const &&", "a::Run"),
        ("a::Run(int)::{lambda(long)#1}::operator()(long) const", "a::Run"),
        ("a::Stream::operator<<(int)", "a::Stream::operator"),
        ("a::Name[abi:cxx11]() [clone .cold]", "a::Name"),
        ("grow.part.0", "grow"),
        ("<unknown>", ""),
    ],
)
def test_a_name_loses_its_types(symbol, name):
    assert short_name(symbol) == name


def stack(size, *frames, is_mapped=False):
    return owners.Stack(size, 1, "step", LINE, [NativeFrame(*frame.split("!")) for frame in frames], is_mapped)


@pytest.mark.parametrize(
    ("frames", "sort"),
    [
        (["libpython3.11.so.1.0!PyBytes_FromSize", "libmine.so!load"], "python"),
        (["libc.so.6!strdup", "python3.12!"], "python"),
        (["_multiarray_umath.cpython-311.so!default_calloc"], "python"),
        (["python3.12!sqlite3Malloc"], "native"),
        (["libtf.so!tsl::port::AlignedMalloc", "libtf.so!tensorflow::Tensor::Tensor"], "tensor"),
        (["libmine.so!load", "python3!call", "libtf.so!tensorflow::Tensor::Tensor"], "native"),
    ],
)
def test_the_sort_of_a_block(frames, sort):
    assert owners.sort_of(stack(1, *frames)) == sort


def test_many_small_stacks_are_their_common_callers_and_a_large_one_stays_apart():
    outer = ["lib.so!run", "python3!call", "other.so!called_python"]
    compiling = [stack(10 * KB, f"lib.so!pass{number}", "lib.so!compile", *outer) for number in range(60)]
    table = stack(400 * KB, "libstdc++.so.6!operator_new", "lib.so!std::vector::grow", "lib.so!fill", *outer)

    found = [(owner.bytes, [frame.function for frame in owner.frames]) for owner in owners.of([*compiling, table])]
    assert found[:2] == [(600 * KB, ["compile", "run"]), (400 * KB, ["fill", "run"])]


def steps_at_which_one_is_due(growth_at, is_unexplained=True):
    """This job's allocator rules a window out, so each one that is due leaves a record of why not."""
    written = []
    stacks = NativeStacks(Recorder(written.append, now=lambda: 0), SimpleNamespace(malloc=None))
    steps = []
    for step in range(1, 201):
        stacks.consider(SimpleNamespace(count=step, first=0, last=0.01 * step), growth_at(step), is_unexplained)
        if len(written) > len(steps):
            steps.append(step)
    return steps


def test_a_window_is_due_whenever_unexplained_growth_has_tripled():
    assert steps_at_which_one_is_due(lambda step: step * MB) == [16, 48, 144]


def test_none_is_due_for_a_jump_or_for_known_growth():
    assert steps_at_which_one_is_due(lambda step: 500 * MB * (step > 10)) == []
    assert steps_at_which_one_is_due(lambda step: step * MB, is_unexplained=False) == []


def test_steps_that_would_outlast_a_window_get_none_and_the_report_is_told():
    written = []
    stacks = NativeStacks(Recorder(written.append, now=lambda: 0), SimpleNamespace())
    for step in range(1, 6):
        assert not stacks.consider(SimpleNamespace(count=step, first=0, last=30 * step), step * 10 * MB, True)

    assert ["steps as slow as these" in record["why"] for record in written] == [True]
