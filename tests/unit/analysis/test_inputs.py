"""An input is an outlier only among the earlier inputs of its own call."""

import pytest

from leaklab.model.site import Site
from leaklab.model.units import GB, MB
from leaklab.recording import records
from tests.support import made_up

FILE = made_up.STEP_SITE.file
SECOND_SITE = Site(FILE, 14)
SMALL = {"x": [8, 100]}
LARGE = {"x": [8, 5000]}
FIRST_STAGE = 200  # Steps. The second stage has 20.
TWO_LOOPS = "\n" * 5 + "for x in small:\n  pass\n  y = f(x)\n  tape.gradient(y)\n\n\nfor x in large:\n  y = g(x)\n"


def training(shapes, **fields):
    return made_up.step_clock(**{"kind": "function", "phase": "train", "shapes": shapes, **fields})


def second_call(shapes):
    return training(shapes, id=2, site=SECOND_SITE)


def surges(steps, shapes, clock=1, site=made_up.STEP_SITE):
    base = made_up.sample(0).anon
    times = [step / made_up.STEPS_A_SECOND + 0.02 for step in steps]
    return [records.Surge(n, t, base, base + 400 * MB, site, [site], clock, shapes, t=t) for n, t in enumerate(times)]


def top_finding(*others):
    samples = [made_up.sample(step) for step in range(1, FIRST_STAGE + 21)]
    if any(isinstance(record, records.Clock) and record.id == 2 for record in others):
        for sample in samples[FIRST_STAGE:]:
            sample.clocks = {1: FIRST_STAGE, 2: sample.clocks[1] - FIRST_STAGE}
            sample.at = 2
    return made_up.result_of(*samples, *others).findings[0]


@pytest.mark.parametrize(
    ("seen", "steps", "shapes", "kind", "certainty"),
    [
        ([SMALL, LARGE], [50], LARGE, "outlier-input", "measured"),
        ([SMALL], [50, 90, 160], LARGE, "outlier-input", "measured"),
        ([SMALL], [50], {"x": [8, 200]}, "outlier-input", "possible"),
        ([], [50], {}, "outlier-input", "possible"),
        ([SMALL], [50], SMALL, "phase-spike", "measured"),
        ([LARGE, SMALL], [50], LARGE, "phase-spike", "measured"),  # The small one is an epoch's last batch.
        ([SMALL, LARGE], range(200, 212), LARGE, "phase-spike", "measured"),  # All inputs are larger from then on.
        ([], range(200, 212), {}, "phase-spike", "measured"),
    ],
)
def test_a_surge_in_the_call_that_trains(seen, steps, shapes, kind, certainty):
    top = top_finding(training(seen), *surges(steps, shapes))

    assert (top.kind, top.certainty) == (kind, certainty)


@pytest.mark.parametrize("steps", [[200], [205], range(200, 212)])
def test_a_second_call_that_trains_is_not_compared_with_the_first(steps):
    top = top_finding(training([SMALL]), second_call([LARGE]), *surges(steps, LARGE, clock=2, site=SECOND_SITE))

    assert (top.kind, top.line) == ("phase-spike", SECOND_SITE.line)


@pytest.mark.parametrize(("line", "kind"), [(8, "outlier-input"), (13, "phase-spike")])
def test_eager_code_is_compared_only_within_its_own_loop(line, kind):
    surge = surges([150], LARGE, clock=None, site=Site(FILE, line))
    top = top_finding(records.Source(FILE, TWO_LOOPS), training([SMALL], kind="gradient"), *surge)

    assert top.kind == kind


def usage(clock, shapes, need, first=False):
    return records.Usage(clock, "GPU:0", GB, GB + need, shapes, first, "train", t=1)


def refusal(clock, shapes, site=made_up.STEP_SITE):
    step = {"clock": clock, "steps": 200, "stack": [site], "phase": "train", "shapes": shapes}
    return records.Exhaustion(1, 1, "ResourceExhaustedError", "GPU:0", GB, peak=9950 * MB, t=50, **step)


@pytest.mark.parametrize(
    ("on_the_gpu", "kind"),
    [
        ([usage(1, SMALL, GB, first=True), usage(1, LARGE, 6 * GB)], "outlier-input"),
        ([usage(1, SMALL, GB), usage(2, LARGE, 6 * GB, first=True)], "phase-spike"),
        ([usage(1, SMALL, GB), refusal(1, LARGE)], "outlier-input"),
        ([usage(1, SMALL, GB), refusal(2, LARGE, SECOND_SITE)], "device-full"),
        ([usage(1, LARGE, 6 * GB, first=True), usage(1, SMALL, GB), refusal(1, LARGE)], "device-full"),
    ],
)
def test_on_a_device(on_the_gpu, kind):
    top = top_finding(training([SMALL]), second_call([]), records.Device("GPU:0", 10 * GB), *on_the_gpu)

    assert (top.kind, top.memory) == (kind, "gpu")


def test_a_small_last_batch_does_not_make_a_spike_of_the_usual_one():
    usages = [usage(1, LARGE, 6 * GB, first=True), usage(1, SMALL, GB)]
    samples = [made_up.sample(step) for step in range(1, 50)]

    assert made_up.result_of(training([]), records.Device("GPU:0", 10 * GB), *samples, *usages).findings == []


@pytest.mark.parametrize(("fed", "is_told"), [([LARGE, SMALL], True), ([SMALL, {"x": [8, 101]}], False)])
def test_a_step_that_reads_a_queue_is_told_what_another_run_was_fed(fed, is_told):
    reader = made_up.step_clock(id=3, kind="session", site=SECOND_SITE, rank=3, shapes=fed)

    top = top_finding(training([], kind="session"), reader, *surges([50], {}))

    assert (top.kind, top.certainty) == ("outlier-input", "possible")
    assert ("train.py:14. There, `x` had shape [8, " in " ".join(top.evidence)) == is_told
