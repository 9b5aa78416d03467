"""What is in a peak, and the advice that follows, on recordings whose every byte is known."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.analysis.redacted import redacted
from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.report import html
from tests.support import made_up

BASE = made_up.sample(0).anon
RESIDENT = made_up.sample(0).rss
LINE = Site("/job/train.py", 20)
STEP = made_up.step_clock(kind="function", phase="train", shapes=[{"x": [4, 100]}])


def graph(activations, gradients=0, partial=False, shape=(200, 100, 64)):
    largest = [records.Maker(activations // 2, "model/<secret>", Site("/job/model.py", 3), list(shape))]
    return records.GraphNeed(MB, activations, gradients, 200, partial, largest)


def spike(contents, rise=800 * MB, limit=None):
    surge = records.Surge(1, 2.02, BASE, BASE + rise, LINE, [LINE], None, {"x": [200, 100]}, False, contents, t=2.03)
    return diagnose(made_up.recording(STEP, surge, *map(made_up.sample, range(1, 60))), limit)


def killed_in_the_first_step(contents, rise=800 * MB, clock=1):
    surge = records.Surge(1, 0.1, BASE, BASE + rise, LINE, [LINE], clock, {"x": [200, 100]}, True, contents, t=0.5)
    samples = [made_up.sample(0, at=None), made_up.sample(0, rise, at=None, t=0.5, peak=RESIDENT + rise)]
    run = made_up.recording(STEP, surge, *samples)
    run.ends = [records.End("signal", 9, "SIGKILL", oom_killed=True)]
    return diagnose(run).result.findings[0]


def refused(contents):
    device = records.Device("GPU:0", 1000 * MB, at_once=True)
    failure = records.Exhaustion(1, 1, "ResourceExhaustedError", "GPU:0", 300 * MB, clock=1, stack=[LINE])
    failure.phase, failure.base, failure.peak, failure.contents = "train", 750 * MB, 900 * MB, contents
    return made_up.result_of(STEP, device, failure, made_up.sample(0)).findings[0]


def parts_of(finding):
    parts = finding.facts["peak_parts"]
    assert sum(part["bytes"] for part in parts) == pytest.approx(finding.facts["peak_bytes"], abs=len(parts))
    return {part["part"]: (round(part["bytes"] / MB), part["basis"]) for part in parts}


def test_the_parts_add_up_to_the_peak_and_each_says_how_it_is_known():
    finding = spike(records.PeakContents(30 * MB, 60 * MB, 20 * MB, graph(700 * MB, 30 * MB))).result.findings[0]

    assert finding.facts["peak_bytes"] == RESIDENT + 800 * MB
    assert parts_of(finding) == {
        "activations": (700, "arithmetic"),
        "optimizer_state": (60, "measured"),
        "weights": (30, "measured"),
        "gradients": (30, "arithmetic"),
        "data": (20, "measured"),
        "rest": (260, "measured"),
    }
    assert "activations 700 MB, optimizer state 60 MB" in finding.summary
    assert finding.evidence[0] == "The largest: 350 MB in `model/<secret>` at model.py:3."


@pytest.mark.parametrize(
    ("need", "activations"),
    [
        pytest.param(graph(2000 * MB), (800, "arithmetic"), id="fused ops need less than their shapes say"),
        pytest.param(graph(10 * MB, partial=True), (800, "measured"), id="a loop needs more"),
        pytest.param(graph(10 * MB), (10, "arithmetic"), id="the rise is something else"),
    ],
)
def test_what_was_measured_corrects_the_arithmetic(need, activations):
    assert parts_of(spike(records.PeakContents(graph=need)).result.findings[0])["activations"] == activations


@pytest.mark.parametrize(("in_ops", "is_split"), [(700 * MB, True), (50 * MB, False)])
def test_an_eager_rise_is_activations_only_if_it_came_in_ops(in_ops, is_split):
    finding = spike(records.PeakContents(MB, eager=[records.Maker(in_ops, site=LINE)])).result.findings[0]
    assert ("peak_parts" in finding.facts) == is_split


def test_a_host_spike_gets_the_batch_that_fits_the_limit():
    finding = spike(records.PeakContents(graph=graph(800 * MB)), limit=RESIDENT + 400 * MB).result.findings[0]

    assert 90 <= finding.facts["largest_fit"] <= 100
    assert finding.fix.startswith(f"The largest batch that would fit in 700 MB is about {finding.facts['largest_fit']}")


@pytest.mark.parametrize(
    ("contents", "least", "most"),
    [
        pytest.param(records.PeakContents(graph=graph(800 * MB)), 700, 800, id="in proportion"),
        pytest.param(records.PeakContents(graph=graph(800 * MB, shape=(200, 200))), 350, 400, id="each with each"),
        pytest.param(records.PeakContents(eager=[records.Maker(800 * MB, site=LINE)]), 0, 0, id="eager"),
    ],
)
def test_a_larger_batch_is_promised_only_as_far_as_a_graph_shows(contents, least, most):
    finding = spike(contents, limit=RESIDENT + 3200 * MB).result.findings[0]
    assert least <= (finding.facts["largest_fit"] or 0) <= most


def test_a_job_that_was_killed_learns_what_the_whole_step_needs():
    finding = killed_in_the_first_step(records.PeakContents(100 * MB, graph=graph(8000 * MB)))

    assert parts_of(finding)["activations"] == (8000, "arithmetic")
    assert 10 <= finding.facts["largest_fit"] <= 20
    assert "It needs about 8.3 GB" in finding.summary


@pytest.mark.parametrize(("gradients", "phase"), [(MB, "first-step"), (0, "setup")])
def test_a_graph_that_takes_gradients_is_no_set_up(gradients, phase):
    finding = killed_in_the_first_step(records.PeakContents(graph=graph(8000 * MB, gradients)), clock=None)
    assert finding.facts["phase"] == phase


def test_no_batch_is_named_where_the_rest_of_a_killed_step_is_unknown():
    assert killed_in_the_first_step(records.PeakContents(graph=graph(MB, partial=True))).facts["largest_fit"] is None


@pytest.mark.parametrize(
    ("contents", "advice", "names_the_batch"),
    [
        (records.PeakContents(250 * MB, 500 * MB, graph=graph(20 * MB, 250 * MB)), "optimizer with less state", False),
        (records.PeakContents(300 * MB, 550 * MB, tracing=True), "optimizer with less state", False),
        (records.PeakContents(750 * MB, graph=graph(400 * MB)), "narrower model", True),
        (records.PeakContents(250 * MB, 500 * MB, graph=graph(3000 * MB)), "mixed precision", True),
    ],
)
def test_the_advice_for_a_full_device_is_that_for_its_largest_part(contents, advice, names_the_batch):
    finding = refused(contents)

    assert finding.kind == "device-full"
    assert advice in finding.fix
    assert ("Lower the batch size" in finding.fix) == names_the_batch


def test_a_layers_name_is_text_in_the_page_and_gone_when_redacted():
    run = spike(records.PeakContents(30 * MB, graph=graph(700 * MB)))
    page = html.run_page(run)

    assert "&lt;secret&gt;" in page and "<secret>" not in page
    assert f"flex-grow: {700 * MB}" in page
    shared = redacted(run).result.findings[0]
    assert "secret" not in str(shared.to_dict())
    assert parts_of(shared) == parts_of(run.result.findings[0])
