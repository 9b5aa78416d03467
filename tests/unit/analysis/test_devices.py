"""The rules on made-up recordings of a GPU, and the model of the allocator."""

import pytest

from leaklab.analysis.gpu.bfc_model import Block, Pool
from leaklab.model.units import GB, MB
from leaklab.recording import records
from tests.support import made_up

MIB = 2**20


def result_of(*others, leak=0, limit=10 * GB):
    samples = []
    for step in range(41):
        on_the_gpu = records.DeviceMemory(current=GB + leak * step, peak=2 * GB + leak * step)
        samples.append(made_up.sample(step, devices={"GPU:0": on_the_gpu}))
    clock = made_up.step_clock(kind="function", phase="train")
    return made_up.result_of(clock, records.Device("GPU:0", limit, at_once=True), *samples, *others)


def usage(length, peak):
    return records.Usage(clock=1, device="GPU:0", base=GB, peak=peak, shapes={"x": [8, length]}, phase="train", t=1)


def failure(length=100, **changes):
    request = {"device": "GPU:0", "bytes": length * MB, "shape": [8, length, 31250], "op": "MatMul"}
    step = {"clock": 1, "steps": 40, "stack": [made_up.STEP_SITE], "phase": "train", "shapes": {"x": [8, length]}}
    memory = {"in_use": GB, "base": GB, "peak": 9950 * MB}
    fields = {**request, **step, **memory, **changes}
    return records.Exhaustion(id=1, number=1, error="ResourceExhaustedError", t=50, **fields)


def card(own, used):
    found = records.Card("0", total=16 * GB, used=used, own=own, devices=["GPU:0"], t=2)
    if own:
        found.others.append(records.Neighbour(pid=77, name="jupyter", bytes=used - own))
    return found


def test_a_healthy_gpu_is_steady_and_its_reservation_is_told_from_its_use():
    result = result_of(usage(100, 2 * GB))

    assert (result.verdict, result.findings) == ("steady", [])
    assert "1.0 GB between steps and 2.0 GB at the peak" in result.notes[0]
    assert "reserved 10 GB" in result.notes[0]


def test_a_linear_fit_names_the_length_that_fills_the_pool():
    result = result_of(usage(100, 2 * GB), usage(200, 3 * GB), failure(5000))

    assert (result.findings[0].kind, result.findings[0].memory) == ("outlier-input", "gpu")
    assert 0.85 * 900 < result.devices["GPU:0"]["largest_fit"]["size"] < 900


def test_attention_is_fitted_with_the_square_of_the_length():
    refused = failure(5000, shape=[8, 5000, 5000], bytes=800 * MB)
    result = result_of(usage(500, GB + 250 * MB), usage(1000, 2 * GB), refused)

    assert 0.85 * 3000 < result.devices["GPU:0"]["largest_fit"]["size"] < 3000


def test_no_size_is_named_where_the_fit_says_that_the_failed_one_fits():
    result = result_of(usage(100, 2 * GB), usage(200, 3 * GB), failure(300))

    assert result.devices["GPU:0"]["largest_fit"] is None
    assert "would fit" not in result.findings[0].fix


def test_a_leak_comes_before_the_failure_that_it_causes():
    result = result_of(usage(100, 2 * GB), failure(), leak=200 * MB)

    assert [(each.kind, each.memory) for each in result.findings] == [("native", "gpu"), ("device-full", "gpu")]
    assert result.summary.startswith("Leak: +200 MB a step on GPU:0.")


@pytest.mark.parametrize(
    ("records", "limit", "kind", "words"),
    [
        ([card(3 * GB, 15 * GB), failure(peak=2 * GB)], 2 * GB, "device-shared", "jupyter (pid 77, 12 GB)"),
        ([card(None, 15 * GB), failure(peak=2 * GB)], 2 * GB, "device-shared", "hold 12 GB"),
        ([card(None, 11 * GB), failure()], 10 * GB, "device-full", "[8, 100]"),
        ([failure(op="_EagerConst")], 10 * GB, "oversized-request", "whole array"),
        ([failure(20_000, steps=0)], 10 * GB, "oversized-request", "larger than all"),
        ([usage(100, 2 * GB), failure(peak=3 * GB)], 10 * GB, "fragmentation", "7.0 GB was free"),
    ],
)
def test_causes(records, limit, kind, words):
    top = result_of(*records, limit=limit).findings[0]

    assert (top.kind, top.line) == (kind, 9)
    assert words in top.summary


def test_a_block_cannot_span_regions():
    block = [Block(70 * MIB, 0, 1)]

    assert Pool(128 * MIB, reserved=128 * MIB, in_use=0).holds(block)
    assert not Pool(128 * MIB, reserved=62 * MIB, in_use=0).holds(block)


def test_a_freed_block_makes_room():
    pool = Pool(1000 * MIB, reserved=1000 * MIB, in_use=100 * MIB)

    assert pool.holds([Block(600 * MIB, 0, 1), Block(800 * MIB, 2, 3)])
    assert not pool.holds([Block(600 * MIB, 0, 2), Block(400 * MIB, 2, 3)])


@pytest.mark.parametrize(
    ("function", "words"), [("one_step_on_data", "pass jit_compile=False"), ("score", "drop jit_compile=True")]
)
def test_xla_that_keras_turns_on_by_itself_has_to_be_turned_off(function, words):
    shapes = [{"x": [8, length]} for length in range(12)]
    clock = made_up.step_clock(kind="function", name=function, jit=True, shapes=shapes)
    top = made_up.result_of(clock, *[made_up.sample(step, step * MB) for step in range(200)]).findings[0]

    assert top.kind == "kernel-cache"
    assert words in top.fix
