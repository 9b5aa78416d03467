"""Each wrapper finds its function on an old TensorFlow, and reads it rightly."""

from pathlib import Path

import pytest

from leaklab.recording.reader import read
from tests.support.running import LEAKLAB, run_command

TOUR = Path(__file__).parent / "programs" / "tour.py"
LINES = {line.partition("  # ")[2]: number for number, line in enumerate(TOUR.read_text().splitlines(), 1)}


@pytest.fixture(scope="module")
def recording(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tour")
    process = run_command(folder, [*LEAKLAB, "run", "-o", "run.leaklab", python, TOUR])
    assert process.returncode == 0, process.stderr
    return read(str(folder / "run.leaklab"))


def is_at(site, comment):
    return site is not None and (Path(site.file).name, site.line) == (TOUR.name, LINES[comment])


@pytest.mark.parametrize(
    ("comment", "kind", "phase", "count"),
    [
        ("traced", "function", "train", 4),
        ("elements", "dataset", None, 6),
        ("gradient", "gradient", "train", 6),
        ("checkpoint", "checkpoint", "checkpoint", 1),
        ("fit", "keras", "train", 14),
        ("evaluate", "keras", "eval", 5),
        ("predict", "keras", "predict", 3),
        ("graph fit", "keras", "train", 7),
        ("graph batch", "function", "train", 4),
        ("estimator", "session", "train", 11),
        ("ops", "session", None, 40),
    ],
)
def test_each_step_is_counted_once(recording, comment, kind, phase, count):
    clocks = {clock.id: clock for clock in recording.clocks}.values()
    ids = [clock.id for clock in clocks if is_at(clock.site, comment) and (clock.kind, clock.phase) == (kind, phase)]
    counts = [max(sample.clocks.get(each, 0) for sample in recording.samples) for each in ids]
    assert counts == [count]


def test_building_a_model_makes_no_steps(recording):
    assert not [clock for clock in recording.clocks if is_at(clock.site, "constants") and not clock.bookkeeping]


def test_a_trace_tells_which_argument_changed(recording):
    traces = [trace for trace in recording.traces if trace.name == "step"]
    changes = [[(change.argument, change.how) for change in trace.changes] for trace in traces]
    assert changes == [[], [('batch["audio"]', "shape")], [("rate", "value")], [("settings", "object")]]
    assert is_at(traces[1].site, "traced")


def test_each_buffer_has_its_line_and_capacity(recording):
    def capacities(op, comment):
        stages = [stage for pipeline in recording.pipelines for stage in pipeline.stages]
        there = [stage for stage in stages if stage.op == op and is_at(stage.site, comment)]
        return {(stage.capacity, stage.element_bytes) for stage in there}

    assert capacities("cache", "cache") == {(12, 1000)}
    assert capacities("shuffle", "input_fn") == {(9, 8)}
    assert capacities("prefetch", "reinitializable") == {(5, 8)}


def test_a_line_is_found_through_autographs_files(recording):
    inner = [stage.inner for pipeline in recording.pipelines for stage in pipeline.stages if stage.inner]
    assert inner
    assert all(is_at(buffer.site, "inner shuffle") for buffer in inner)


def test_added_ops_have_their_line(recording):
    assert any(group.kind == "ops" and is_at(group.site, "ops") for group in recording.groups)


def test_no_probe_fails_and_none_calls_into_the_runtime(recording):
    assert not [note.text for note in recording.notes if "Error" in note.text or "does not have" in note.text]
    assert not recording.devices
    assert {(sample.kernels, sample.pool_used) for sample in recording.samples} == {(None, None)}
    assert "tensorflow" in recording.environment
